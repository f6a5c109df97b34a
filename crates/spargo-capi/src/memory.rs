//! The caller's memory: arrays on the handle's device, and scalars there or on the host.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering},
    },
};

use spargo::{Array, Device, Dtype, HostVec, Number, Storage, View, ViewMut, spmm};

use crate::{Cause, Result, Work, handle::lock};

/// Nothing lies below this address, where programs put the stand-ins that they pass to queries.
const FIRST_PAGE: usize = 4096;

/// What [`Work::allocate_block`] has handed out, by address.
static BLOCKS: Mutex<BTreeMap<usize, Box<Array>>> = Mutex::new(BTreeMap::new());

/// A pointer of the caller's.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Address(pub(crate) usize);

/// A pointer of the caller's, and the type of what lies there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Data {
    /// The pointer.
    pub address: Address,
    /// The type.
    pub dtype: Dtype,
}

impl Address {
    /// The null pointer.
    pub const NULL: Self = Self(0);

    /// The same pointer, to this type.
    pub const fn of(self, dtype: Dtype) -> Data {
        Data { address: self, dtype }
    }

    /// Whether it is null.
    pub fn is_null(self) -> bool {
        self.0 == 0
    }
}

impl From<Data> for Address {
    fn from(data: Data) -> Self {
        data.address
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

impl fmt::Debug for Data {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {:?}", self.dtype, self.address)
    }
}

impl Data {
    /// Stands for an array that a routine does not take.
    pub const NONE: Self = Address::NULL.of(Dtype::I32);

    /// Fails if it is null though it has `len` elements.
    pub fn holding(self, len: usize) -> Result<Self> {
        Cause::Pointer.unless(len == 0 || !self.address.is_null(), "an array with elements is null").map(|()| self)
    }

    fn view(self, device: &Device, len: usize) -> Result<View<'static>> {
        Cause::Pointer.unless(len == 0 || self.address.0 >= FIRST_PAGE, "an array with elements is null")?;
        if device.has_addresses() {
            // SAFETY: the caller's array has that many elements, on this device.
            return Ok(unsafe { View::from_address(device, self.address.0 as u64, self.dtype, len) }?);
        }
        let blocks = lock(&BLOCKS);
        let found = if len == 0 { blocks.last_key_value() } else { blocks.range(..=self.address.0).next_back() };
        let Some((start, block)) = found else {
            return Cause::Pointer.fail(format!("{device} takes only memory from spargo_malloc"));
        };
        // SAFETY: the block is boxed, and the caller does not free it while it is in use.
        let block: &'static Array = unsafe { &*std::ptr::from_ref(&**block) };
        Ok(block.view().retyped(if len == 0 { 0 } else { self.address.0 - start }, self.dtype, len)?)
    }

    fn view_mut(self, device: &Device, len: usize) -> Result<ViewMut<'static>> {
        let view = self.view(device, len)?;
        // SAFETY: the caller passed the array as an output.
        Ok(unsafe {
            match device.threads() {
                Some(_) => ViewMut::from_address(device, self.address.0 as u64, self.dtype, len),
                None => ViewMut::from_gpu_view(view),
            }
        }?)
    }

    /// The `len` elements, which lie on the host.
    pub(crate) fn on_host(self, len: usize) -> Result<&'static mut [u8]> {
        let bytes = self.dtype.bytes(len)?;
        Cause::Pointer.unless(len == 0 || self.address.0 >= FIRST_PAGE, "a pointer to host memory is null")?;
        let start =
            if len == 0 { std::ptr::dangling_mut() } else { std::ptr::with_exposed_provenance_mut(self.address.0) };
        // SAFETY: the caller passed that many elements, and those that it passed as inputs are only read.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, bytes) })
    }

    /// The number, which lies on the host.
    pub fn read(self) -> Result<Number> {
        let bytes = self.on_host(1)?;
        Ok(spargo::with_type!(self.dtype, T => bytemuck::pod_read_unaligned::<T>(bytes).into()))
    }

    /// Writes numbers to the host.
    pub fn write(self, numbers: impl ExactSizeIterator<Item = Number>) -> Result {
        let numbers = HostVec::collect(self.dtype, numbers)?;
        self.on_host(numbers.len()).map(|into| into.copy_from_slice(numbers.view().bytes()))
    }
}

impl Work {
    pub(crate) fn view(&self, data: Data, len: usize) -> Result<View<'static>> {
        data.view(&self.state.device, len)
    }

    pub(crate) fn view_mut(&self, data: Data, len: usize) -> Result<ViewMut<'static>> {
        data.view_mut(&self.state.device, len)
    }

    /// Copies `from` to the caller's array, which has its type.
    pub(crate) fn write_array<'a>(&self, from: impl Into<View<'a>>, into: Data) -> Result {
        let from = from.into();
        Cause::Type.unless(from.dtype() == into.dtype, "the result has another type than its array")?;
        Ok(self.copy(from, self.view_mut(into, from.len())?)?)
    }

    /// Copies offsets or indices to the caller's array, in its type and with `shift` added. Padding stays −1.
    pub(crate) fn write_indices<'a>(&self, from: impl Into<View<'a>>, shift: i64, into: Data) -> Result {
        let from = from.into();
        if (from.dtype(), shift) == (into.dtype, 0) {
            return self.write_array(from, into);
        }
        let into = self.view_mut(into, from.len())?;
        Ok(self.each(from.len(), |f, position| {
            let number = f.input(from).at(position);
            f.output(into).store(position, (number + shift).when(number.above(-1)));
        })?)
    }

    /// `len` copies of `number`.
    pub(crate) fn repeated(&self, number: Number, dtype: Dtype, len: usize) -> Result<Array> {
        let one = self.upload(HostVec::collect(dtype, [number].into_iter())?.view())?;
        Ok(self.gather(one.view(), len, |f, _| f.number(0))?)
    }

    pub(crate) fn has_gpu_scalars(&self) -> bool {
        self.state.has_device_scalars && self.state.device.threads().is_none()
    }

    /// A scalar. If it lies on a GPU, this waits.
    pub fn number(&self, scalar: Data) -> Result<Number> {
        if self.has_gpu_scalars() { Ok(self.download(self.view(scalar, 1)?)?.view().get(0)) } else { scalar.read() }
    }

    /// Writes a count or a position where the pointer mode says.
    pub fn put(&self, into: Data, count: impl TryInto<i64>) -> Result {
        let count = count.try_into().unwrap_or(i64::MAX);
        Cause::TooLarge.unless(Number::Int(count).suits(into.dtype), "the count is too large for its type")?;
        if !self.has_gpu_scalars() {
            return into.write([count.into()].into_iter());
        }
        let into = self.view_mut(into, 1)?;
        Ok(self.each(1, |f, first| f.output(into).store(first, count))?)
    }

    /// Has `compute` set one element on the device, and leaves that where the pointer mode says.
    pub(crate) fn put_with(&mut self, into: Data, compute: impl FnOnce(&mut Self, ViewMut<'_>) -> Result) -> Result {
        if self.has_gpu_scalars() {
            let into = self.view_mut(into, 1)?;
            return compute(self, into);
        }
        let mut result = self.allocate(into.dtype, 1)?;
        compute(self, result.view_mut())?;
        into.write(self.into_host(result)?.view().iter())
    }

    /// As [`Context::with_device_scalars`](spargo::Context::with_device_scalars), in either pointer mode.
    pub(crate) fn scaled(
        &mut self,
        (alpha, beta): (Data, Option<Data>),
        (y, members): (spmm::Dense<ViewMut<'_>>, usize),
        product: impl FnOnce(&mut spargo::Context, (Number, Number), spmm::Dense<ViewMut<'_>>) -> spargo::Result<()>,
    ) -> Result {
        let is_held = alpha.dtype.fits(y.data.dtype().accumulator());
        Cause::Unsupported.unless(is_held, "the compute type is wider than the result's arithmetic")?;
        if !self.has_gpu_scalars() {
            return Ok(product(self, (alpha.read()?, beta.map_or(Ok(0.into()), Data::read)?), y)?);
        }
        let scalars = (self.view(alpha, 1)?, beta.map(|beta| self.view(beta, 1)).transpose()?);
        Ok(self.with_device_scalars(scalars, (y, members), product)?)
    }

    /// Memory on the handle's device, for any stream.
    pub fn allocate_block(&self, bytes: usize) -> Result<Address> {
        // Vulkan's blocks get addresses that no process can map, so that using one on the host fails at once.
        static NEXT: AtomicUsize = AtomicUsize::new(1 << (usize::BITS - 2));
        let block = Box::new(self.allocate(Dtype::C64, bytes.div_ceil(Dtype::C64.size()).max(1))?);
        self.synchronize()?;
        let made_up = || NEXT.fetch_add(block.size().next_multiple_of(FIRST_PAGE), Ordering::Relaxed);
        let address = block.view().address().map_or_else(made_up, |address| address as usize);
        lock(&BLOCKS).insert(address, block);
        Ok(Address(address))
    }

    /// Waits for the handle's stream, and frees what [`Work::allocate_block`] gave.
    pub fn free_block(&self, address: Address) -> Result {
        self.synchronize()?;
        let block = lock(&BLOCKS).remove(&address.0);
        Cause::Pointer.unless(block.is_some() || address.is_null(), "the memory is not from spargo_malloc, or is free")
    }

    /// Copies bytes from the host to the device, and waits for that.
    pub fn copy_in(&self, into: Address, from: Address, bytes: usize) -> Result {
        let from: &[i8] = bytemuck::cast_slice(from.of(Dtype::I8).on_host(bytes)?);
        let staged = self.state.device.threads().is_none().then(|| self.upload(from)).transpose()?;
        self.write_array(staged.as_ref().map_or(from.into(), Array::view), into.of(Dtype::I8))?;
        Ok(self.synchronize()?)
    }

    /// Copies bytes from the device to the host, and waits for that.
    pub fn copy_out(&self, into: Address, from: Address, bytes: usize) -> Result {
        let (into, from) = (into.of(Dtype::I8).on_host(bytes)?, self.view(from.of(Dtype::I8), bytes)?);
        match self.state.device.threads() {
            Some(_) => self.copy(from, bytemuck::cast_slice_mut::<_, i8>(into))?,
            None => into.copy_from_slice(self.download(from)?.view().bytes()),
        }
        Ok(())
    }
}
