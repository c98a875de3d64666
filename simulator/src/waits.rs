//! Finds registers that are used before the wait for their load.
//!
//! The simulator completes a load at once. The hardware does not: it counts loads, and `s_waitcnt` waits until no more
//! than a given number are outstanding. So each load takes a ticket, which stays on its registers until a wait covers it.

use crate::chip::Family;
use crate::registers::SCALAR_COUNT;
use crate::syntax::{Operand, Value};
use std::ops::Range;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Queue {
    VectorMemory,
    Lds,
    /// Its loads return in any order, so only a wait for zero covers one.
    ScalarMemory,
}

/// A scalar register, or half of a vector register.
pub type Slot = usize;

pub fn slots(operand: &Operand) -> Range<Slot> {
    match (operand.value, operand.half) {
        (Value::Scalar(first), _) => first..first + operand.count,
        (Value::Vector(first), None) => SCALAR_COUNT + 2 * first..SCALAR_COUNT + 2 * (first + operand.count),
        (Value::Vector(first), Some(half)) => {
            let slot = SCALAR_COUNT + 2 * first + half as usize;
            slot..slot + 1
        }
        _ => 0..0,
    }
}

#[derive(Clone, Copy)]
struct Ticket {
    queue: Queue,
    number: u64,
    load: u64,
}

pub struct Waits {
    issued: [u64; 3],
    completed: [u64; 3],
    /// The most that each counter holds. A wave stalls rather than overflow one, which is as good as a wait.
    capacities: [u64; 3],
    tickets: Vec<Ticket>,
}

impl Waits {
    pub fn new(family: Family, vector_count: usize) -> Self {
        let tickets = vec![Ticket { queue: Queue::Lds, number: 0, load: 0 }; SCALAR_COUNT + 2 * vector_count];
        let capacities = [63, if family.is_gfx9() { 15 } else { 63 }, u64::MAX];
        Self { issued: [0; 3], completed: [0; 3], capacities, tickets }
    }

    /// Counts the instruction at `address`, which will fill `slots`.
    pub fn issue(&mut self, queue: Queue, slots: Range<Slot>, address: u64) {
        self.issued[queue as usize] += 1;
        self.tickets[slots].fill(Ticket { queue, number: self.issued[queue as usize], load: address });
        self.wait(queue, self.capacities[queue as usize]);
    }

    pub fn wait(&mut self, queue: Queue, outstanding: u64) {
        if queue != Queue::ScalarMemory || outstanding == 0 {
            let completed = &mut self.completed[queue as usize];
            *completed = self.issued[queue as usize].saturating_sub(outstanding).max(*completed);
        }
    }

    /// The address of a load that one of `slots` still waits for.
    #[inline]
    pub fn pending(&self, slots: &[Slot]) -> Option<u64> {
        let mut tickets = slots.iter().map(|&slot| &self.tickets[slot]);
        tickets.find(|ticket| ticket.number > self.completed[ticket.queue as usize]).map(|ticket| ticket.load)
    }
}
