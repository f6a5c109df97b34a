//! The sums of adjacent segments of a tile's products, at a cost that does not depend on their lengths.
//!
//! Each plane takes a run of the products and each lane a few adjacent ones. A segment's sum within one run is left in
//! the place of its last product, and what follows a run's last end is left as that run's carry.

use cubecl::prelude::*;

use super::tiling::TileShape;
use crate::{
    cube::{
        number::{self, Sum},
        plane, unit,
    },
    runtime::{Plane, Units},
};

/// The eight-byte words that shared memory serves at once.
const BANKS: usize = 16;

/// Where a product lies. The gaps keep the lanes' runs in different banks.
#[cube]
fn spread(index: usize) -> usize {
    index + index / BANKS
}

#[derive(CubeType)]
pub(super) struct Segments {
    products: Shared<[Sum]>,
    carries: Shared<[Sum]>,
    /// A bit for each product that ends a segment.
    ends: Shared<[Atomic<u32>]>,
    #[cube(comptime)]
    depth: usize,
}

#[cube]
impl Segments {
    /// Every unit must call it.
    pub fn new(#[comptime] shape: TileShape) -> Segments {
        let (units, width) = (Units::value(), Plane::value());
        let capacity = comptime![shape.capacity()];
        let ends = Shared::<[Atomic<u32>]>::new_slice(comptime![capacity / 32]);
        if unit() < comptime![capacity / 32] {
            ends[unit()].store(0u32);
        }
        sync_cube();
        Segments {
            products: Shared::<[Sum]>::new_slice(comptime![capacity + capacity / BANKS]),
            carries: Shared::<[Sum]>::new_slice(comptime![units / width]),
            ends,
            depth: comptime![shape.depth],
        }
    }

    /// The product that this unit forms in its step 0. Those of later steps follow a plane's width apart.
    pub fn first_product(&self) -> usize {
        plane::in_cube() * Plane::value() * comptime![self.depth] + plane::lane()
    }

    /// Notes a segment. The cube must synchronise between this and `add_up`.
    pub fn mark(&self, start: usize, end: usize) {
        if start < end {
            self.ends[(end - 1) / 32].fetch_or(1u32 << ((end - 1) % 32) as u32);
        }
    }

    pub fn set(&mut self, step: usize, product: Sum) {
        let place = spread(self.first_product() + step * Plane::value());
        self.products[place] = product;
    }

    /// Follows the last `set`. Every unit must call it.
    pub fn add_up(&mut self) {
        let width = Plane::value();
        let depth = comptime![self.depth];
        let first = unit() * depth;
        let ends = (self.ends[first / 32].load() >> (first % 32) as u32) & comptime![(1u32 << depth) - 1];
        let place = spread(first);
        plane::sync();
        let mut products = Array::<Sum>::new(depth);
        #[unroll]
        for step in 0..depth {
            products[step] = self.products[place + step];
        }
        // First what follows this lane's last end, which is all that later lanes need.
        let mut open = number::zero();
        #[unroll]
        for step in 0..depth {
            if (ends >> comptime![step as u32]) == 0 {
                open += products[step];
            }
        }
        let closing = plane::votes(ends != 0);
        if closing != comptime![u32::MAX >> (32 - width)] {
            // The lanes back to the nearest one with an end.
            let reach = ((closing | 1) << (31 - plane::lane() as u32)).leading_zeros();
            #[unroll]
            for level in 0..comptime![width.ilog2()] {
                let before = plane_shuffle_up(open, comptime![1u32 << level]);
                if reach >= comptime![1u32 << level] {
                    open += before;
                }
            }
        }
        if plane::lane() == width - 1 {
            self.carries[plane::in_cube()] = open;
        }
        let mut sum = plane_shuffle_up(open, 1u32);
        if plane::lane() == 0 {
            sum = number::zero();
        }
        #[unroll]
        for step in 0..depth {
            sum += products[step];
            if (ends & comptime![1u32 << step]) != 0 {
                self.products[place + step] = sum;
                sum = number::zero();
            }
        }
        sync_cube();
    }

    /// The sum of a segment that was marked.
    pub fn sum(&self, start: usize, end: usize) -> Sum {
        let run = Plane::value() * comptime![self.depth];
        let mut sum = number::zero();
        if start < end {
            sum = self.products[spread(end - 1)];
            let mut earlier = start / run;
            while earlier < (end - 1) / run {
                sum += self.carries[earlier];
                earlier += 1;
            }
        }
        sum
    }
}
