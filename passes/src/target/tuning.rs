//! The numbers that decide how fast a chip's code is, and never what it computes.

use super::machines::{H100, Machine, RTX_2080_TI};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tuning {
    pub machine: Machine,
    /// What a thread should load in one trip of a loop.
    pub bytes_per_trip: u64,
    /// The most bytes of a row that a thread keeps in registers between passes.
    pub kept_bytes: u64,
    /// The most bytes that a thread loads ahead of a reduction that they need not wait for.
    pub early_bytes: u64,
    /// The same for a whole program. More would leave a compute unit the registers for only one.
    pub early_program_bytes: u64,
    /// How many trips of a loop with a dot are under way at once, unless the kernel says.
    pub stages: u32,
    /// The most bytes that a thread holds in registers for the next trip of such a loop.
    pub ahead_bytes: u64,
    /// The elements of an accumulator that a thread carries round a loop. This many keep the widest load whole.
    pub carried_elements: u32,
    /// A wave's lanes should cover this many adjacent bytes before they spread along other axes.
    pub cache_line_bytes: u32,
    /// The bytes across all banks of the LDS.
    pub bank_row_bytes: u32,
    /// Whether the code tells the cache what to evict first and last.
    pub evicts_by_hint: bool,
    /// The least and most that a launch may read for it to gain by sparing the cache, where that was measured.
    pub streamed_bytes: Option<[u64; 2]>,
    /// Set if an instruction can bring memory into the cache and do nothing else.
    pub prefetching: Option<Prefetching>,
    pub splitting: Splitting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefetching {
    /// How far ahead a program prefetches for a later one.
    pub bytes_ahead: u64,
    /// With smaller tiles, a unit runs enough programs at once to keep the memory busy.
    pub least_bytes: u64,
    /// How far ahead the loops of all running programs prefetch, taken together.
    pub loop_bytes_ahead: u64,
    pub most_trips_ahead: u64,
    /// What the first pass over a row that is read again prefetches, however large the grid.
    pub first_pass_trips_ahead: u64,
}

/// When a program is spread over many workgroups, and over how many.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Splitting {
    /// What the trips of a unit's workgroups must load between them to keep the memory busy.
    pub bytes_in_flight: u32,
    /// The least and the most workgroups to aim at for each unit.
    pub workgroups: [u32; 2],
    /// With room for fewer parts than this, the card is busy enough as it is.
    pub least_parts: u32,
    /// The trips that a program must take for each further launch to pay, while most units would be idle.
    pub trips_per_launch: u32,
    /// Whether a launch can start while the one before it runs, and wait for that by itself.
    pub overlaps_launches: bool,
}

/// Measured on an H100.
pub(super) const HOPPER: Tuning = Tuning {
    machine: H100,
    bytes_per_trip: 64,
    kept_bytes: 128,
    early_bytes: 128,
    early_program_bytes: 48 << 10,
    stages: 3,
    ahead_bytes: 32,
    carried_elements: 8,
    cache_line_bytes: 128,
    bank_row_bytes: 128,
    evicts_by_hint: true,
    // The gain starts at the size of the L2. This is twice that, since a mask may leave half of each tile unread.
    streamed_bytes: Some([96 << 20, 384 << 20]),
    // 1.5 MiB is about what it reads while one load is on its way. From 4 MiB on, lines are evicted before their use.
    prefetching: Some(Prefetching {
        bytes_ahead: 3 << 19,
        least_bytes: 32 << 10,
        loop_bytes_ahead: 4 << 20,
        most_trips_ahead: 16,
        first_pass_trips_ahead: 3,
    }),
    splitting: Splitting {
        bytes_in_flight: 64 << 10,
        workgroups: [2, 8],
        least_parts: 4,
        trips_per_launch: 12,
        overlaps_launches: true,
    },
};

/// Not measured: the H100's, less what depends on the size of its L2.
pub(super) const fn nvidia(machine: Machine) -> Tuning {
    let splitting = Splitting { overlaps_launches: false, ..HOPPER.splitting };
    Tuning { machine, streamed_bytes: None, splitting, ..HOPPER }
}

/// Not measured, and with no means to tell the cache what to evict.
pub(super) const TURING: Tuning = Tuning { evicts_by_hint: false, prefetching: None, ..nvidia(RTX_2080_TI) };

/// Not measured: the H100's, with no hints or prefetches of our own.
pub(super) const fn amd(machine: Machine) -> Tuning {
    Tuning { evicts_by_hint: false, prefetching: None, ahead_bytes: 128, ..nvidia(machine) }
}
