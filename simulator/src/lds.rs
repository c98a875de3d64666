//! The local data share of one workgroup, and the races in it.
//!
//! Two waves race if they touch one byte between the same two barriers and one of them writes it. Writes of one value
//! do not race with each other, nor with a read by one of the writers; and atomics do not race with atomics.

use crate::Result;
use crate::error::bail;
use crate::registers::Filling;
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    Read,
    Write {
        changes: bool,
    },
    Atomic,
    /// Its loop begins with a plain read, so it does not race with reads.
    CompareSwap,
}

/// Sets of waves, one bit each, that have touched a byte since the last barrier.
#[derive(Clone, Copy, Default)]
struct History {
    interval: u32,
    readers: u32,
    writers: u32,
    updaters: u32,
    /// Low halves of the addresses of the last instructions to read and to change it.
    last_read: u32,
    last_write: u32,
}

/// The other side of a race.
pub struct Race {
    pub byte: usize,
    pub wave: u32,
    pub wrote: bool,
    pub instruction: u32,
}

pub struct Lds {
    /// One copy for each filling.
    pub copies: Vec<Vec<u8>>,
    /// Empty when checks are off.
    history: Vec<History>,
    /// Counts barriers and workgroups.
    interval: u32,
}

impl Lds {
    pub fn new(size: usize, checks: bool) -> Self {
        let history = vec![History::default(); if checks { size } else { 0 }];
        Self { copies: vec![vec![0; size]; 1 + usize::from(checks)], history, interval: 0 }
    }

    pub fn is_checked(&self) -> bool {
        !self.history.is_empty()
    }

    pub fn start_workgroup(&mut self) {
        for (copy, filling) in self.copies.iter_mut().zip([Filling::First, Filling::Second]) {
            copy.fill(filling.byte());
        }
        self.pass_barrier();
    }

    pub fn pass_barrier(&mut self) {
        self.interval = self.interval.wrapping_add(1);
    }

    #[inline]
    pub fn range(&self, address: u32, size: usize) -> Result<Range<usize>> {
        let (start, length) = (address as usize, self.copies[0].len());
        if start + size > length {
            bail!(
                OutOfBounds,
                "out of bounds: {size} bytes at offset {} of LDS, which has {length} bytes",
                address as i32
            );
        }
        Ok(start..start + size)
    }

    #[inline]
    pub fn touch(&mut self, bytes: Range<usize>, touch: Touch, wave: usize, instruction: u32) -> Result<(), Race> {
        let me = 1 << wave;
        for (history, byte) in self.history.get_mut(bytes.clone()).into_iter().flatten().zip(bytes) {
            if history.interval != self.interval {
                *history = History { interval: self.interval, ..History::default() };
            }
            let History { readers, writers, updaters, .. } = *history;
            let unseen_writers = if writers & me == 0 { writers } else { 0 };
            let (against_writes, against_reads) = match touch {
                Touch::Read => (unseen_writers | updaters, 0),
                Touch::Write { changes: true } => (writers | updaters, readers),
                Touch::Write { changes: false } => (updaters, readers & !writers),
                Touch::Atomic => (writers, readers),
                Touch::CompareSwap => (writers, 0),
            };
            for (others, wrote) in [(against_writes & !me, true), (against_reads & !me, false)] {
                if others != 0 {
                    let instruction = if wrote { history.last_write } else { history.last_read };
                    return Err(Race { byte, wave: others.ilog2(), wrote, instruction });
                }
            }
            match touch {
                Touch::Read => (history.readers, history.last_read) = (readers | me, instruction),
                Touch::Write { .. } => (history.writers, history.last_write) = (writers | me, instruction),
                Touch::Atomic => (history.updaters, history.last_write) = (updaters | me, instruction),
                Touch::CompareSwap => {}
            }
        }
        Ok(())
    }
}
