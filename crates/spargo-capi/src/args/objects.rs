//! Parameters that are handles, descriptors and other opaque objects.

use std::{fmt, marker::PhantomData, ops::Deref, ptr};

use super::{Word, non_null, words};
use crate::{Call, Cause, Descr, Described, Handle, Kind, Result, Settings, Work};

/// A kind of opaque object, as [`objects!`](crate::objects) declares it.
pub trait Object {
    /// What it points to.
    type Target: fmt::Debug + 'static;
    /// Its C type, and then that of its const form if it has one.
    const NAMES: &[&str];
}

/// An object of the caller's. It is not read until every argument has been checked.
pub struct Ref<T>(*const T);

impl<T> Deref for Ref<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: the caller passed an object that `Slot::fill` made, and has not destroyed it.
        unsafe { &*self.0 }
    }
}

impl<T: fmt::Debug> fmt::Debug for Ref<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (**self).fmt(f)
    }
}

/// Where a new object goes.
pub struct Slot<T>(*mut *mut T);

impl<T> Slot<T> {
    /// Hands `object` to the caller.
    pub fn fill(&self, object: impl Into<T>) -> Result {
        // SAFETY: the caller gave this address for that purpose.
        unsafe { self.0.write(Box::into_raw(Box::new(object.into()))) };
        Ok(())
    }
}

impl<T: Default> Slot<T> {
    /// Hands the caller an object with the default settings.
    pub fn fill_default(&self) -> Result {
        self.fill(T::default())
    }
}

impl<T> fmt::Debug for Slot<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $kind:ident($raw:ident) -> $value:ty = $c:expr, $body:expr;)*) => {$(
        $(#[$doc])*
        pub struct $kind<O>(PhantomData<O>);

        impl<O: Object> Word for $kind<O> {
            type Raw = usize;
            type Value = $value;

            fn c_type() -> String {
                $c.into()
            }

            unsafe fn take(raw: usize, _: &mut Call) -> Result<$value> {
                let $raw = ptr::with_exposed_provenance_mut::<()>(non_null(raw)?).cast();
                Ok($body)
            }
        }
    )*};
}

kinds! {
    /// An object that is read.
    Get(raw) -> Ref<O::Target> = O::NAMES[O::NAMES.len() - 1], Ref(raw);
    /// An object that may be changed.
    Mut(raw) -> Ref<O::Target> = O::NAMES[0], Ref(raw);
    /// An object that is made.
    New(raw) -> Slot<O::Target> = format!("{}*", O::NAMES[0]), Slot(raw);
    /// An object that is destroyed when the call ends.
    // SAFETY: `Slot::fill` made it, and the caller gives it up.
    Old(raw) -> Box<O::Target> = O::NAMES[O::NAMES.len() - 1], unsafe { Box::from_raw(raw) };
}

/// The settings in the descriptor of a typed routine's matrix, which must be sorted and stand only for itself.
pub struct Plain<O>(PhantomData<O>);

impl<O: Object<Target = Described<Descr>>> Word for Plain<O> {
    type Raw = usize;
    type Value = Descr;

    fn c_type() -> String {
        O::NAMES[0].into()
    }

    unsafe fn take(raw: usize, call: &mut Call) -> Result<Descr> {
        // SAFETY: as the caller promises.
        let descr = unsafe { Get::<O>::take(raw, call) }?.get();
        Cause::MatrixType
            .unless(matches!(descr.kind, Kind::General | Kind::Triangular), "is not of the general type")?;
        Cause::Unsorted.unless(descr.is_sorted, "has the unsorted storage mode").map(|()| descr)
    }
}

/// # Safety
/// It must be null, or a live handle.
unsafe fn handle(raw: usize) -> Result<&'static Handle> {
    // SAFETY: as the caller promises.
    unsafe { ptr::with_exposed_provenance::<Handle>(raw).as_ref() }.map_or_else(|| Cause::Handle.fail("is null"), Ok)
}

words! {
    /// A handle, for a call that does no work on its device.
    Idle(raw: usize, _) -> Settings = "$H" {
        // SAFETY: as the caller promises.
        unsafe { handle(raw) }.map(Handle::settings)
    }
    /// A handle, for a call that does.
    H(raw: usize, _) -> Work = "$H" {
        // SAFETY: as the caller promises.
        unsafe { handle(raw) }?.settings().work()
    }
    /// A handle that is destroyed when the call ends.
    Ended(raw: usize, _) -> Box<Handle> = "$H" {
        // SAFETY: `Slot::fill` made it, and the caller gives it up.
        unsafe { handle(raw).map(drop).map(|()| Box::from_raw(ptr::with_exposed_provenance_mut(raw))) }
    }
}
