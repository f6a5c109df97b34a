//! Adding up the parts of a row that several tiles share.
//!
//! Each tile posts its part and takes a ticket. The holder of the last ticket adds the parts in a fixed order, so the
//! sum does not depend on which tile that is.
//!
//! Where it can, a tile takes its ticket as it starts, and the last one polls for the parts. That hides the ticket and
//! needs no fence. It cannot deadlock, because it waits only for tiles that are already running and wait for nobody.

use cubecl::prelude::*;
use spargo_core::Dtype;

use crate::{
    cube::{
        memory::{acquire, arrive, load_fresh, publish, store_fresh},
        number::{self, Sum},
        plane,
    },
    runtime::{Plane, params},
};

/// Set in a word of mail that has been written.
const POSTED: u64 = 1 << 32;
/// The parts whose loads one lane has in flight together.
const BATCH: usize = 2;

params! {
    pub(super) struct Joining(JoiningArgs) {
        /// For the tile in which a row starts: the tickets that its tiles have taken.
        tallies: Box<[Atomic<u32>]>,
        /// For each tile: its part of the row that ends in it, and of the one that goes on, 32 bits to a word.
        mail: Box<[u64]>,
    }
    comptime {
        sum: Dtype,
        /// This needs valid offsets, a device that keeps running tiles moving, and mail that starts as zeros.
        polls: bool,
    }
}

/// The 64-bit words of mail for `tiles` tiles.
pub(super) fn mail_len(tiles: usize, sum: Dtype) -> usize {
    2 * tiles * sum.size() / 4
}

/// A plane's share in one split row.
#[derive(CubeType, Clone, Copy)]
pub(super) struct Share {
    /// In the one lane that acts for the plane, if the plane has a share.
    pub leads: bool,
    pub first_tile: usize,
    pub last_tile: usize,
}

#[cube]
impl Joining {
    fn take_ticket(&self, share: &Share) -> u32 {
        let mut ticket = 0u32;
        if share.leads {
            let tiles = (share.last_tile + 1 - share.first_tile) as u32;
            ticket = arrive(&self.tallies[share.first_tile], tiles, comptime![!self.polls]);
        }
        ticket
    }

    /// Called as the tile starts, after `await_inputs`. Looking at the result before `finish` would wait for it.
    pub fn start(&self, share: &Share) -> u32 {
        if comptime![self.polls] { self.take_ticket(share) } else { 0u32.runtime() }
    }

    fn slot(&self, share: &Share, tile: usize) -> usize {
        (2 * tile + usize::cast_from(tile < share.last_tile)) * comptime![self.sum.size() / 4]
    }

    /// Posts this tile's `part`. One lane of one tile gets `true`, with the row's sum. Every unit must call it.
    pub fn finish(&mut self, share: &Share, early_ticket: u32, tile: usize, part: Sum) -> (bool, Sum) {
        let width = Plane::value();
        let words = comptime![self.sum.size() / 4];
        if share.leads {
            let slot = self.slot(share, tile);
            #[unroll]
            for word in 0..words {
                // With `|`, Mesa packs the halves by a routine that overruns its stack in planes of 16.
                store_fresh(&mut self.mail, slot + word, POSTED + u64::cast_from(number::word(part, word, self.sum)));
            }
        }
        let mut ticket = early_ticket;
        if comptime![!self.polls] {
            publish();
            ticket = self.take_ticket(share);
            acquire();
        }
        let is_last = share.leads && ticket as usize == share.last_tile - share.first_tile;
        let mut sum = number::zero();
        if plane::votes(is_last) != 0 {
            for first in range_stepped(share.first_tile + plane::lane(), share.last_tile + 1, BATCH * width) {
                sum += self.collect(share, first);
            }
            sum = number::sum_lanes(sum, width);
        }
        (is_last, sum)
    }

    /// The sum of this lane's batch of parts, from tile `first` on. It leaves their mail as zeros.
    fn collect(&mut self, share: &Share, first: usize) -> Sum {
        let width = Plane::value();
        let words = comptime![self.sum.size() / 4];
        let mut mail = Array::<u64>::new(comptime![BATCH * words]);
        loop {
            let mut all = POSTED.runtime();
            #[unroll]
            for index in 0..BATCH * words {
                let tile = first + index / words * width;
                // Another lane may already have cleared the last tile's mail, so a spare load repeats the first.
                mail[index] = load_fresh(
                    &self.mail,
                    self.slot(share, select(tile <= share.last_tile, tile, first)) + index % words,
                );
                all &= mail[index];
            }
            if comptime![!self.polls].runtime() || all != 0 {
                break;
            }
        }
        let mut sum = number::zero();
        #[unroll]
        for part in 0..BATCH {
            let tile = first + part * width;
            if tile <= share.last_tile {
                let at = part * words;
                sum += number::from_words(
                    mail[at] as u32,
                    mail[at + 1 % words] as u32,
                    mail[at + 2 % words] as u32,
                    mail[at + 3 % words] as u32,
                    self.sum,
                );
                let slot = self.slot(share, tile);
                #[unroll]
                for word in 0..words {
                    self.mail[slot + word] = 0u64;
                }
            }
        }
        sum
    }
}
