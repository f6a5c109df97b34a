//! Arrays on any device, owned and borrowed.

use std::{fmt, ops::Range, ptr, slice};

use spargo_core::{Dtype, Error, HostSlice, HostSliceMut, HostVec, Result, Scalar, Storage, with_type};
use spargo_gpu::{Buffer, Gpu, Span};

use crate::{Device, device::place_name};

/// Something in host memory, or its counterpart on a GPU.
#[derive(Clone, Copy)]
pub(crate) enum Place<H, G> {
    Host(H),
    Gpu(&'static Gpu, G),
}

fn wrong_device(found: Option<&Gpu>, expected: Option<&Gpu>) -> Error {
    Error::WrongDevice { found: place_name(found), expected: place_name(expected) }
}

impl<H, G> Place<H, G> {
    #[inline]
    pub fn as_ref(&self) -> Place<&H, &G> {
        match self {
            Self::Host(host) => Place::Host(host),
            Self::Gpu(gpu, there) => Place::Gpu(gpu, there),
        }
    }

    #[inline]
    pub fn as_mut(&mut self) -> Place<&mut H, &mut G> {
        match self {
            Self::Host(host) => Place::Host(host),
            Self::Gpu(gpu, there) => Place::Gpu(gpu, there),
        }
    }

    #[inline]
    pub fn map<A, B>(self, on_host: impl FnOnce(H) -> A, on_gpu: impl FnOnce(G) -> B) -> Place<A, B> {
        match self {
            Self::Host(host) => Place::Host(on_host(host)),
            Self::Gpu(gpu, there) => Place::Gpu(gpu, on_gpu(there)),
        }
    }

    #[inline]
    pub fn either<T>(self, on_host: impl FnOnce(H) -> T, on_gpu: impl FnOnce(G) -> T) -> T {
        match self.map(on_host, on_gpu) {
            Place::Host(result) | Place::Gpu(_, result) => result,
        }
    }

    pub fn gpu(&self) -> Option<&'static Gpu> {
        match self {
            Self::Host(_) => None,
            Self::Gpu(gpu, _) => Some(gpu),
        }
    }

    #[inline]
    pub fn on_host(self) -> Result<H> {
        match self {
            Self::Host(host) => Ok(host),
            Self::Gpu(gpu, _) => Err(wrong_device(Some(gpu), None)),
        }
    }

    #[inline]
    pub fn on_gpu(self, expected: &Gpu) -> Result<G> {
        match self {
            Self::Gpu(gpu, there) if gpu == expected => Ok(there),
            other => Err(wrong_device(other.gpu(), Some(expected))),
        }
    }
}

/// An owned array on some device. [`Context`](crate::Context) makes and reads them; a `Vec` becomes one on the CPU.
pub struct Array(pub(crate) Place<HostVec, Buffer>);

/// A borrowed array on some device. A slice becomes one on the CPU.
#[derive(Clone, Copy)]
pub struct View<'a>(pub(crate) Place<HostSlice<'a>, Span<'a>>);

/// A mutably borrowed array on some device. A mutable slice becomes one on the CPU.
pub struct ViewMut<'a>(pub(crate) Place<HostSliceMut<'a>, Span<'a>>);

impl Array {
    /// Borrows the elements.
    #[inline]
    pub fn view(&self) -> View<'_> {
        View(self.0.as_ref().map(HostVec::view, Buffer::span))
    }

    /// Borrows the elements mutably.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        ViewMut(self.0.as_mut().map(HostVec::view_mut, |buffer| buffer.span()))
    }
}

fn check_range(range: &Range<usize>, len: usize) -> Result<()> {
    if range.start <= range.end && range.end <= len {
        return Ok(());
    }
    Err(Error::Shape(format!("the range {range:?} is outside an array of {len} elements")))
}

fn host_address<T: Scalar>(address: u64, len: usize) -> Result<*mut T> {
    let pointer = ptr::with_exposed_provenance_mut::<T>(address as usize);
    match T::DTYPE.bytes(len)? {
        0 => Ok(ptr::dangling_mut()),
        _ if !pointer.is_null() && pointer.is_aligned() => Ok(pointer),
        _ => Err(Error::Argument(format!("{address:#x} is not the address of an array of {}", T::DTYPE))),
    }
}

impl View<'_> {
    /// `len` elements of the caller's own host or CUDA memory. The address may be null if there are none.
    ///
    /// # Safety
    /// The elements must be on `device`, and stay allocated and unchanged until the work queued on them has finished.
    pub unsafe fn from_address(device: &Device, address: u64, dtype: Dtype, len: usize) -> Result<Self> {
        // SAFETY: as the caller promises, and `host_address` checks for null and for alignment.
        unsafe {
            Ok(Self(match device.gpu() {
                Some(gpu) if device.has_addresses() => Place::Gpu(gpu, Span::from_address(address, dtype, len)?),
                Some(_) => return Err(Error::Unsupported(format!("{device} takes no device addresses"))),
                None => {
                    with_type!(dtype, T => Place::Host(slice::from_raw_parts(host_address::<T>(address, len)?, len).into()))
                }
            }))
        }
    }

    /// Where the elements start, in host or CUDA memory. Vulkan buffers have no address.
    pub fn address(&self) -> Option<u64> {
        self.0.either(|host| Some(host.bytes().as_ptr().expose_provenance() as u64), |span| span.address())
    }

    /// The `len` elements of `dtype` that start `offset` bytes into an array on a GPU.
    pub fn retyped(self, offset: usize, dtype: Dtype, len: usize) -> Result<Self> {
        let bytes = offset..offset.saturating_add(dtype.bytes(len)?);
        check_range(&bytes, self.size())?;
        match self.0 {
            Place::Gpu(gpu, span) if offset.is_multiple_of(dtype.real().size()) => {
                Ok(Self(Place::Gpu(gpu, span.retyped(Dtype::I8).slice(bytes).retyped(dtype))))
            }
            _ => Err(Error::Argument(format!("{self:?} has no {dtype} at byte {offset}"))),
        }
    }

    /// The elements in `range`.
    pub fn slice(self, range: Range<usize>) -> Result<Self> {
        check_range(&range, self.len())?;
        Ok(Self(self.0.map(|host| host.slice(range.clone()), |span| span.slice(range.clone()))))
    }
}

impl<'a> ViewMut<'a> {
    /// The same elements, read-only for as long as they were borrowed.
    pub(crate) fn into_view(self) -> View<'a> {
        View(self.0.map(HostSliceMut::into_view, |span| span))
    }

    /// As [`View::from_address`].
    ///
    /// # Safety
    /// The elements must be on `device`, and stay allocated and otherwise unused until the work queued on them has
    /// finished.
    pub unsafe fn from_address(device: &Device, address: u64, dtype: Dtype, len: usize) -> Result<Self> {
        // SAFETY: as the caller promises, and `host_address` checks for null and for alignment.
        unsafe {
            if device.gpu().is_some() {
                return View::from_address(device, address, dtype, len).and_then(|view| Self::from_gpu_view(view));
            }
            with_type!(dtype, T => Ok(slice::from_raw_parts_mut(host_address::<T>(address, len)?, len).into()))
        }
    }

    /// The elements of a view on a GPU, to write.
    ///
    /// # Safety
    /// They must be otherwise unused until the work queued on them has finished.
    pub unsafe fn from_gpu_view(view: View<'a>) -> Result<Self> {
        match view.0 {
            Place::Gpu(gpu, span) => Ok(Self(Place::Gpu(gpu, span))),
            Place::Host(_) => Err(Error::Unsupported("borrowed host memory cannot be written".into())),
        }
    }

    /// The same elements, read-only.
    #[inline]
    pub fn view(&self) -> View<'_> {
        View(self.0.as_ref().map(HostSliceMut::view, |span| *span))
    }

    /// The same elements, borrowed for a shorter time.
    #[inline]
    pub fn reborrow(&mut self) -> ViewMut<'_> {
        ViewMut(self.0.as_mut().map(HostSliceMut::reborrow, |span| *span))
    }

    /// The elements before `index`, and the rest.
    pub fn split_at(self, index: usize) -> Result<(Self, Self)> {
        check_range(&(0..index), self.len())?;
        let (front, back) = match self.0 {
            Place::Host(host) => {
                let (front, back) = host.split_at(index);
                (Place::Host(front), Place::Host(back))
            }
            Place::Gpu(gpu, span) => {
                (Place::Gpu(gpu, span.slice(0..index)), Place::Gpu(gpu, span.slice(index..span.len())))
            }
        };
        Ok((Self(front), Self(back)))
    }
}

macro_rules! conversions {
    ($([$($generics:tt)*] $from:ty => $to:ty, |$value:ident| $body:expr;)*) => {$(
        impl<$($generics)*> From<$from> for $to {
            #[inline]
            fn from($value: $from) -> Self {
                $body
            }
        }
    )*};
}

conversions! {
    [] HostVec => Array, |vec| Self(Place::Host(vec));
    [T: Scalar] Vec<T> => Array, |vec| HostVec::from(vec).into();
    ['a] &'a Array => View<'a>, |array| array.view();
    ['a] HostSlice<'a> => View<'a>, |slice| Self(Place::Host(slice));
    ['a, T: Scalar] &'a [T] => View<'a>, |slice| HostSlice::from(slice).into();
    ['a, T: Scalar] &'a Vec<T> => View<'a>, |vec| vec.as_slice().into();
    ['a] &'a mut Array => ViewMut<'a>, |array| array.view_mut();
    ['a] HostSliceMut<'a> => ViewMut<'a>, |slice| Self(Place::Host(slice));
    ['a, T: Scalar] &'a mut [T] => ViewMut<'a>, |slice| HostSliceMut::from(slice).into();
    ['a, T: Scalar] &'a mut Vec<T> => ViewMut<'a>, |vec| vec.as_mut_slice().into();
}

macro_rules! storages {
    ($($ty:ty),*) => {$(
        impl Storage for $ty {
            #[inline]
            fn dtype(&self) -> Dtype {
                self.0.as_ref().either(Storage::dtype, Storage::dtype)
            }

            #[inline]
            fn len(&self) -> usize {
                self.0.as_ref().either(Storage::len, Storage::len)
            }
        }

        impl fmt::Debug for $ty {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "[{}; {}] on {}", self.dtype(), self.len(), place_name(self.0.gpu()))
            }
        }
    )*};
}

storages!(Array, View<'_>, ViewMut<'_>);
