//! Kernel parameters: how each is passed from the host, and how the kernel sees it.
//!
//! Every route takes the buffers in order, then one block of 32-bit words that holds all scalars.

use std::hash::Hash;

use arrayvec::ArrayVec;
use cubecl::{
    ir::{FloatKind, IntKind, UIntKind},
    prelude::*,
};
use spargo_core::{Dtype, Storage};

use super::Span;

/// Something that a kernel can take.
pub(crate) trait Param: 'static {
    /// What the kernel sees.
    type Expanded;
    /// What the host passes.
    type Arg<'a>;
    /// The part of the argument that is compiled into the kernel.
    type Shape: Hash + Send + Sync + 'static;

    fn bind<'a>(arg: &Self::Arg<'a>, binder: &mut Binder<'a>) -> Self::Shape;

    /// Declares what `bind` passes, in the same order.
    fn declare(shape: &Self::Shape, declarer: &mut Declarer) -> Self::Expanded;
}

/// Collects the arguments of one launch.
pub(crate) struct Binder<'a> {
    /// Each buffer, with the size of the elements that the kernel indexes it by.
    pub(super) buffers: ArrayVec<(Span<'a>, usize), 31>,
    pub(super) words: ArrayVec<u32, 192>,
    /// The largest position that the kernel may have to form.
    pub(super) reach: usize,
}

impl<'a> Binder<'a> {
    pub(super) fn new() -> Self {
        Self { buffers: ArrayVec::new(), words: ArrayVec::new(), reach: 0 }
    }

    /// Passes an array that the kernel indexes by elements of `bytes` bytes.
    pub fn buffer(&mut self, span: Span<'a>, bytes: usize) {
        self.reach = self.reach.max(span.size() >> bytes.trailing_zeros());
        self.buffers.push((span, bytes));
    }

    pub fn word(&mut self, word: u32) {
        self.words.push(word);
    }
}

/// Declares the parameters of a kernel that is being compiled.
pub(crate) struct Declarer {
    pub(super) builder: KernelBuilder,
    /// Where a route binds only whole buffers: the word that holds the next buffer's first element.
    pub(super) starts: Option<std::vec::IntoIter<NativeExpand<u32>>>,
    pub(super) wide: bool,
}

impl Declarer {
    pub fn scope(&self) -> &Scope {
        &self.builder.scope
    }

    pub fn buffer<E: CubePrimitive>(&mut self) -> NativeExpand<Box<[E]>> {
        let buffer = self.builder.buffer(E::__expand_as_type(&self.builder.scope));
        let start = self.starts.as_mut().and_then(Iterator::next);
        let scope = self.scope();
        let start = start.map_or(0usize.into_expand(scope), |word| join::expand(scope, word, word, false));
        // Launches are unchecked and no kernel asks for a length, so none is passed.
        from_raw_parts::<E>(scope, buffer, start, 0usize.into_expand(scope)).expand.into()
    }

    pub fn word(&mut self) -> NativeExpand<u32> {
        <u32 as LaunchArg>::expand(&(), &mut self.builder)
    }
}

impl Param for u32 {
    type Expanded = NativeExpand<Self>;
    type Arg<'a> = u32;
    type Shape = ();

    fn bind(arg: &u32, binder: &mut Binder<'_>) {
        binder.word(*arg);
    }

    fn declare((): &(), declarer: &mut Declarer) -> NativeExpand<u32> {
        declarer.word()
    }
}

impl Param for bool {
    type Expanded = NativeExpand<Self>;
    type Arg<'a> = bool;
    type Shape = ();

    fn bind(arg: &bool, binder: &mut Binder<'_>) {
        binder.word((*arg).into());
    }

    fn declare((): &(), declarer: &mut Declarer) -> NativeExpand<bool> {
        let word = declarer.word();
        is_set::expand(declarer.scope(), word)
    }
}

#[cube]
fn is_set(word: u32) -> bool {
    word != 0
}

/// A count, a position or, in two's complement, a stride.
impl Param for usize {
    type Expanded = NativeExpand<Self>;
    type Arg<'a> = usize;
    type Shape = ();

    fn bind(arg: &usize, binder: &mut Binder<'_>) {
        binder.reach = binder.reach.max((*arg as isize).unsigned_abs());
        binder.words.extend([*arg as u32, (*arg as u64 >> 32) as u32]);
    }

    fn declare((): &(), declarer: &mut Declarer) -> NativeExpand<usize> {
        let (low, high) = (declarer.word(), declarer.word());
        join::expand(declarer.scope(), low, high, declarer.wide)
    }
}

#[cube]
fn join(low: u32, high: u32, #[comptime] wide: bool) -> usize {
    if wide { ((u64::cast_from(high) << 32) | u64::cast_from(low)) as usize } else { low as usize }
}

/// Parameters whose number is compiled in.
impl<P: Param<Expanded = <P as CubeType>::ExpandType> + CubeType> Param for Sequence<P> {
    type Expanded = SequenceExpand<P>;
    type Arg<'a> = &'a [P::Arg<'a>];
    type Shape = Vec<P::Shape>;

    fn bind<'a>(args: &Self::Arg<'a>, binder: &mut Binder<'a>) -> Self::Shape {
        args.iter().map(|arg| P::bind(arg, binder)).collect()
    }

    fn declare(shapes: &Self::Shape, declarer: &mut Declarer) -> SequenceExpand<P> {
        let mut sequence = Self::__expand_new(declarer.scope());
        for shape in shapes {
            let item = P::declare(shape, declarer);
            sequence.__expand_push_method(declarer.scope(), item);
        }
        sequence
    }
}

/// What a buffer can hold. A type that is chosen at run time takes it from the array that is bound.
pub(crate) trait Element: CubePrimitive {
    /// The bytes in one, when `span` is bound.
    fn bytes(span: &Span<'_>) -> usize;

    fn set_type(_scope: &Scope, _dtype: Dtype, _bytes: usize) {}
}

macro_rules! fixed_elements {
    ($($ty:ty: $bytes:expr),*) => {$(
        impl Element for $ty {
            fn bytes(_: &Span<'_>) -> usize {
                $bytes
            }
        }
    )*};
}

fixed_elements!(i8: 1, i32: 4, i64: 8, Atomic<i32>: 4, Atomic<i64>: 8, u16: 2, u32: 4, u64: 8, Atomic<u32>: 4, Vector<u32, Const<2>>: 8, Vector<u32, Const<4>>: 16);

impl<M: 'static> Element for DynamicScalar<M> {
    fn bytes(span: &Span<'_>) -> usize {
        span.dtype().real().size()
    }

    fn set_type(scope: &Scope, dtype: Dtype, _: usize) {
        let element = match dtype.real() {
            Dtype::I8 => ElemType::Int(IntKind::I8),
            Dtype::I32 => ElemType::Int(IntKind::I32),
            Dtype::I64 => ElemType::Int(IntKind::I64),
            // CUDA's half types need headers that NVRTC does not bring, and Vulkan may lack them.
            Dtype::F16 | Dtype::Bf16 => ElemType::UInt(UIntKind::U16),
            Dtype::F32 | Dtype::C32 => ElemType::Float(FloatKind::F32),
            Dtype::F64 | Dtype::C64 => ElemType::Float(FloatKind::F64),
        };
        assert!(scope.resolve_type::<Self>().is_none_or(|known| known == element), "arrays of one type differ");
        scope.register_type::<Self>(element);
    }
}

impl<M: 'static> Element for Atomic<DynamicScalar<M>> {
    fn bytes(span: &Span<'_>) -> usize {
        DynamicScalar::<M>::bytes(span)
    }

    fn set_type(scope: &Scope, dtype: Dtype, bytes: usize) {
        DynamicScalar::<M>::set_type(scope, dtype, bytes);
    }
}

/// Records of four positions.
impl<M: 'static> Element for Vector<DynamicScalar<M>, Const<4>> {
    fn bytes(span: &Span<'_>) -> usize {
        4 * span.dtype().size()
    }

    fn set_type(scope: &Scope, dtype: Dtype, bytes: usize) {
        DynamicScalar::<M>::set_type(scope, dtype, bytes);
    }
}

/// Numbers: a complex one is a vector of two where the array is aligned for that, and otherwise two elements.
impl<M: 'static, N: 'static> Element for Vector<DynamicScalar<M>, DynamicSize<N>> {
    fn bytes(span: &Span<'_>) -> usize {
        if span.is_aligned() { usize::from(span.pack) * span.dtype().size() } else { span.dtype().real().size() }
    }

    fn set_type(scope: &Scope, dtype: Dtype, bytes: usize) {
        DynamicScalar::<M>::set_type(scope, dtype, bytes);
        scope.register_size::<DynamicSize<N>>(bytes / dtype.real().size());
    }
}

impl<E: Element> Param for Box<[E]> {
    type Expanded = NativeExpand<Self>;
    type Arg<'a> = Span<'a>;
    type Shape = (Dtype, u8);

    fn bind<'a>(span: &Span<'a>, binder: &mut Binder<'a>) -> Self::Shape {
        let bytes = E::bytes(span);
        binder.buffer(*span, bytes);
        (span.dtype(), bytes as u8)
    }

    fn declare(&(dtype, bytes): &Self::Shape, declarer: &mut Declarer) -> NativeExpand<Self> {
        E::set_type(declarer.scope(), dtype, bytes.into());
        declarer.buffer()
    }
}

/// Defines a group of kernel parameters, and beside it the struct of arguments that the host passes for them.
///
/// A field is a boxed slice, a scalar, or another group followed by its arguments' name.
/// Fields under `comptime` are compiled in: each value makes a variant of the kernel.
macro_rules! params {
    // Spelt out, because `Param::Arg` would make the arguments invariant in their lifetime.
    (@arg $life:lifetime Box) => { $crate::runtime::Span<$life> };
    (@arg $life:lifetime $ty:ident $group:ident) => { $group<$life> };
    (@arg $life:lifetime $ty:ident) => { <$ty as $crate::runtime::Param>::Arg<'static> };
    (
        $(#[$doc:meta])*
        $vis:vis struct $name:ident($args:ident) {
            $($(#[$field_doc:meta])* $field:ident: $ty:ident $(<[$element:ty]>)? $(($group:ident))?,)*
        }
        $(comptime { $($(#[$constant_doc:meta])* $constant:ident: $constant_ty:ty,)* })?
    ) => {
        $(#[$doc])*
        #[derive(cubecl::prelude::CubeType)]
        #[allow(dead_code, reason = "kernels read the fields of the expanded type")]
        $vis struct $name {
            $($(#[$field_doc])* pub $field: $ty $(<[$element]>)?,)*
            $($($(#[$constant_doc])* #[cube(comptime)] pub $constant: $constant_ty,)*)?
        }

        #[derive(Clone, Copy)]
        $vis struct $args<'a> {
            $(pub $field: $crate::runtime::params!(@arg 'a $ty $($group)?),)*
            $($(pub $constant: $constant_ty,)*)?
        }

        const _: () = {
            use $crate::runtime::{Binder, Declarer, Param};

            #[derive(Hash)]
            $vis struct Shape {
                $($field: <$ty $(<[$element]>)? as Param>::Shape,)*
                $($($constant: $constant_ty,)*)?
            }

            impl Param for $name {
                type Expanded = <Self as cubecl::prelude::CubeType>::ExpandType;
                type Arg<'a> = $args<'a>;
                type Shape = Shape;

                fn bind<'a>(arg: &$args<'a>, binder: &mut Binder<'a>) -> Shape {
                    Shape {
                        $($field: <$ty $(<[$element]>)? as Param>::bind(&arg.$field, binder),)*
                        $($($constant: arg.$constant,)*)?
                    }
                }

                fn declare(shape: &Shape, declarer: &mut Declarer) -> Self::Expanded {
                    Self::Expanded {
                        $($field: <$ty $(<[$element]>)? as Param>::declare(&shape.$field, declarer),)*
                        $($($constant: shape.$constant,)*)?
                    }
                }
            }
        };
    };
}

pub(crate) use params;
