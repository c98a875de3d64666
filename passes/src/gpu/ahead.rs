//! Starts later loads early, so that the memory is busy while a program computes.
//!
//! A load whose address is only arithmetic can be copied for a later trip of its loop, or for a later program.
//! The copy is a prefetch: it only warms the cache, so it may pass any store.

mod copier;
mod programs;
mod trips;

use crate::tile::{Kernel, Value};
use std::collections::HashSet;

/// Gives the results of the loads that it added. They are prefetches, and nothing uses them.
pub fn add_prefetches(kernel: &mut Kernel, threads: u32) -> HashSet<Value> {
    let (mut body, mut prefetches) = (std::mem::take(&mut kernel.body), HashSet::new());
    prefetches.extend(programs::prefetch(kernel, &mut body));
    trips::prefetch(kernel, &mut body, threads.into(), &mut prefetches);
    kernel.body = body;
    prefetches
}
