//! What the cost model knows of the largest card with each chip. Sizes and rates are the makers'. Only the H100's
//! latencies were fitted to a card, and the others take them over.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    /// SMs, CUs, or on RDNA pairs of CUs. Each has four SIMDs.
    pub units: u32,
    pub workgroups_per_unit: u32,
    pub lds_per_unit: u32,
    pub waves_per_simd: u32,
    /// For each lane. A wave takes them in multiples of `register_granule`, and at most `registers_per_wave`.
    pub registers_per_simd: u32,
    pub registers_per_wave: u32,
    pub register_granule: u32,
    /// The cycles for which an instruction occupies its SIMD.
    pub issue_cycles: u32,
    /// The cycles from a load of memory to its result.
    pub load_cycles: u32,
    /// The same of an LDS read, or a move through the crossbar.
    pub lds_cycles: u32,
    /// Whether the usual moves between lanes are ALU instructions.
    pub moves_in_alu: bool,
    /// Of the whole card's memory.
    pub bytes_per_cycle: u32,
    /// Of the last cache before the memory.
    pub cache_bytes: u32,
}

pub const SIMDS: u32 = 4;

impl Machine {
    /// The most that a thread can have in a workgroup of this many waves.
    pub fn registers_for(&self, waves: u32) -> u32 {
        self.registers_per_wave.min(self.registers_per_simd / waves.div_ceil(SIMDS))
    }
}

pub const H100: Machine = Machine {
    units: 132,
    workgroups_per_unit: 32,
    lds_per_unit: 228 << 10,
    waves_per_simd: 16,
    registers_per_simd: 512,
    registers_per_wave: 255,
    register_granule: 8,
    issue_cycles: 1,
    load_cycles: 750,
    lds_cycles: 30,
    moves_in_alu: false,
    bytes_per_cycle: 1700,
    cache_bytes: 50 << 20,
};

pub const A100: Machine =
    Machine { units: 108, lds_per_unit: 164 << 10, bytes_per_cycle: 1400, cache_bytes: 40 << 20, ..H100 };

/// It stands for all the chips whose SMs hold 48 warps.
pub const RTX_4090: Machine = Machine {
    units: 128,
    workgroups_per_unit: 24,
    lds_per_unit: 100 << 10,
    waves_per_simd: 12,
    bytes_per_cycle: 400,
    cache_bytes: 72 << 20,
    ..H100
};

pub const RTX_2080_TI: Machine = Machine {
    units: 68,
    workgroups_per_unit: 16,
    lds_per_unit: 64 << 10,
    waves_per_simd: 8,
    cache_bytes: 5632 << 10,
    ..RTX_4090
};

pub const MI100: Machine = Machine {
    units: 120,
    workgroups_per_unit: 16,
    lds_per_unit: 64 << 10,
    waves_per_simd: 10,
    registers_per_simd: 256,
    registers_per_wave: 256,
    register_granule: 4,
    issue_cycles: 4,
    moves_in_alu: true,
    bytes_per_cycle: 820,
    cache_bytes: 8 << 20,
    ..H100
};

pub const MI50: Machine = Machine { units: 60, bytes_per_cycle: 590, cache_bytes: 4 << 20, ..MI100 };

/// One of its two dies, each of which is a device.
pub const MI250X: Machine = Machine {
    units: 110,
    waves_per_simd: 8,
    registers_per_simd: 512,
    register_granule: 8,
    bytes_per_cycle: 960,
    ..MI100
};

pub const MI300X: Machine = Machine { units: 304, bytes_per_cycle: 2500, cache_bytes: 256 << 20, ..MI250X };

pub const MI355X: Machine = Machine { units: 256, lds_per_unit: 160 << 10, bytes_per_cycle: 3300, ..MI300X };

pub const RX_7900_XTX: Machine = Machine {
    units: 48,
    workgroups_per_unit: 32,
    lds_per_unit: 128 << 10,
    waves_per_simd: 16,
    registers_per_simd: 1536,
    register_granule: 24,
    issue_cycles: 1,
    bytes_per_cycle: 380,
    cache_bytes: 96 << 20,
    ..MI100
};

/// It stands for all the small RDNA chips.
pub const RX_7600: Machine = Machine {
    units: 16,
    registers_per_simd: 1024,
    register_granule: 16,
    bytes_per_cycle: 110,
    cache_bytes: 32 << 20,
    ..RX_7900_XTX
};

pub const RX_6900_XT: Machine = Machine { units: 40, bytes_per_cycle: 230, cache_bytes: 128 << 20, ..RX_7600 };

pub const RX_9070_XT: Machine = Machine { units: 32, bytes_per_cycle: 215, cache_bytes: 64 << 20, ..RX_7900_XTX };
