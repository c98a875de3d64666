//! Chooses how many trips of a loop run as one.

use crate::tile::rebuild::{Count, Rebuilder};
use crate::tile::transform::Goal;
use crate::tile::transform::loads::{bytes_per_thread, stops_loads};
use crate::tile::transform::revisits::{is_first_pass, revisited};
use crate::tile::{Block, Kernel, OpKind};
use std::collections::HashSet;

/// A thread's ops in one trip of an unrolled loop: what we choose, and what a kernel may ask for.
const USUAL_OPS: u64 = 1500;
const MOST_OPS: u64 = 20_000;
const MOST_TRIPS: u64 = 8;

/// What one trip of a loop asks of a thread.
#[derive(Default)]
pub struct Trip {
    ops: u64,
    /// The elements of the largest tile.
    elements: u64,
    loaded_bytes: u64,
    /// Of those, what no earlier pass has left in registers.
    new_bytes: u64,
    pub buffers: Vec<usize>,
    /// Whether it has no loop, and no effect but plain stores.
    pub loads_may_move: bool,
    has_product: bool,
    is_first_pass: bool,
}

impl Trip {
    pub fn new(kernel: &Kernel, body: &Block, goal: &Goal, held: &HashSet<usize>) -> Self {
        let (mut trip, threads) = (Self { loads_may_move: true, ..Self::default() }, goal.played_threads);
        body.walk(&mut |op| {
            let (elements, mut inner) = (1 << kernel.op_bits(op), 0);
            op.kind.blocks().iter().for_each(|block| inner += block.ops.len() as u64);
            let each = if op.kind.is_control_flow() { 0 } else { 1 + inner };
            trip.ops += each * (elements / u64::from(threads)).max(1);
            trip.elements = trip.elements.max(elements);
            trip.loads_may_move &= !(stops_loads(&op.kind) || op.kind.is_loop());
            trip.has_product |= matches!(op.kind, OpKind::Dot(_) | OpKind::Fold { .. });
        });
        for op in &body.ops {
            let OpKind::Load { access, .. } = &op.kind else { continue };
            let bytes = bytes_per_thread(kernel, op.results[0], threads);
            trip.loaded_bytes += bytes;
            trip.new_bytes += if access.buffer.is_some_and(|buffer| held.contains(&buffer)) { 0 } else { bytes };
            trip.buffers.extend(access.buffer);
        }
        Self { is_first_pass: is_first_pass(kernel, body, goal, &revisited(kernel)), ..trip }
    }

    /// As much of what the kernel asks for as leaves the code quick to compile.
    pub fn allowed(&self, asked: u64, trips: Option<u64>, copies: u64) -> u64 {
        asked.min(trips.unwrap_or(u64::MAX)).min(MOST_OPS / (self.ops.max(1) * copies))
    }

    /// `None` leaves the loop as it is, and 1 only sets its last trip apart.
    pub fn suited(&self, trips: Option<u64>, full_trips: Option<u64>, goal: &Goal) -> Option<u64> {
        if !self.loads_may_move || self.has_product {
            return None;
        }
        let (most, kept_bytes) = ((USUAL_OPS / self.ops.max(1)).min(MOST_TRIPS), goal.tuning.kept_bytes);
        if let Some(trips) = trips.filter(|&trips| (2..=most).contains(&trips) && trips * self.new_bytes <= kept_bytes)
        {
            return Some(trips);
        }
        let wanted =
            goal.tuning.bytes_per_trip.checked_div(self.loaded_bytes).filter(|_| !self.is_first_pass).unwrap_or(1);
        let factor = 1 << wanted.min(most).min(full_trips.unwrap_or(u64::MAX)).max(1).ilog2();
        (factor > 1 || (full_trips < trips && most > 1)).then_some(factor)
    }

    pub fn likely_trips(&self, r: &mut Rebuilder, count: &Count) -> u64 {
        let [lower, upper, step] = [count.lower, count.upper, count.step].map(|bound| r.range(bound));
        let most = (upper.most - lower.least) / step.least.max(1);
        crate::tile::analysis::usual_trips(self.elements).min(most.clamp(0, u32::MAX.into()) as u64)
    }
}
