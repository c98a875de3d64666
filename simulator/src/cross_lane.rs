//! Instructions that move values between lanes, or between a lane and a scalar register. DPP is part of `alu`.

use crate::alu::Dpp;
use crate::registers::{MAX_LANES, Registers, lanes_of};
use crate::syntax::{Operand, Statement, Value, integer};

/// A 32-bit scalar source.
#[derive(Clone, Copy, Debug)]
pub enum Uniform {
    Register(usize),
    Constant(u32),
}

impl Uniform {
    pub fn new(operand: &Operand) -> Option<Self> {
        Some(match operand.value {
            Value::Scalar(register) => Self::Register(register),
            Value::Nothing => Self::Constant(0),
            Value::Float(value) => Self::Constant((value as f32).to_bits()),
            _ => Self::Constant(operand.immediate()? as u32),
        })
    }

    pub fn read(self, registers: &Registers) -> u32 {
        match self {
            Self::Register(register) => registers.scalar[register],
            Self::Constant(value) => value,
        }
    }
}

#[derive(Debug)]
pub enum CrossLane {
    /// Of the first active lane, if `lane` is `None`.
    Read {
        to: usize,
        from: usize,
        lane: Option<Uniform>,
    },
    Write {
        to: usize,
        from: Uniform,
        lane: Uniform,
    },
    Gather {
        to: usize,
        from: usize,
        pattern: Pattern,
    },
    /// `ds_permute`: each lane names the lane that it sends to.
    Scatter {
        to: usize,
        from: usize,
        address: usize,
        offset: u32,
    },
    /// Exchanges the odd blocks of lanes in `first` with the even blocks in `second`.
    SwapBlocks {
        first: usize,
        second: usize,
        block: usize,
    },
}

#[derive(Debug)]
pub enum Pattern {
    Fixed(Box<Dpp>),
    /// `ds_bpermute`: each lane names the lane that it reads, within a group of `group` lanes.
    Addressed {
        address: usize,
        offset: u32,
        group: usize,
        fetch_inactive: bool,
    },
    /// `v_permlane16` and `v_permlanex16`. `flip` is 16 to read from the neighbouring row.
    Row {
        selects: RowSelects,
        flip: usize,
        fetch_inactive: bool,
        bound_control: bool,
    },
}

#[derive(Debug)]
pub enum RowSelects {
    Nibbles([Uniform; 2]),
    PerLane(usize),
}

impl CrossLane {
    pub fn decode(statement: &mut Statement<'_>, context: &crate::syntax::Context) -> Option<Self> {
        let operands = statement.operands.clone();
        let vector = |position: usize| operands.get(position)?.vector();
        let uniform = |position: usize| Uniform::new(operands.get(position)?);
        let gather = |from, pattern| Some(Self::Gather { to: vector(0)?, from: vector(from)?, pattern });
        let name = statement.name.strip_suffix("_b32")?;
        match name {
            "v_readfirstlane" | "v_readlane" => {
                Some(Self::Read { to: operands.first()?.scalar_destination()?, from: vector(1)?, lane: uniform(2) })
            }
            "v_writelane" => Some(Self::Write { to: vector(0)?, from: uniform(1)?, lane: uniform(2)? }),
            "v_permlane16" | "v_permlanex16" | "v_permlane16_var" | "v_permlanex16_var" => {
                let controls = statement.take_bits("op_sel").unwrap_or(0);
                let selects = match vector(2) {
                    Some(register) => RowSelects::PerLane(register),
                    None => RowSelects::Nibbles([uniform(2)?, uniform(3)?]),
                };
                let flip = if name.contains('x') { 16 } else { 0 };
                gather(
                    1,
                    Pattern::Row { selects, flip, fetch_inactive: controls & 1 != 0, bound_control: controls & 2 != 0 },
                )
            }
            // In a wave of 32 it does nothing, as a lane with no source does.
            "v_permlane64" => gather(
                1,
                Pattern::Fixed(Dpp::new(|lane| (context.lanes == 64).then_some(lane ^ 32), false, true).into()),
            ),
            "v_permlane16_swap" | "v_permlane32_swap" => {
                let block = if name.contains("16") { 16 } else { 32 };
                let _ = (statement.take("fi"), statement.take("bound_ctrl"));
                Some(Self::SwapBlocks { first: vector(0)?, second: vector(1)?, block })
            }
            "ds_swizzle" => gather(1, Pattern::Fixed(swizzle(statement.take("offset").unwrap_or("0"))?.into())),
            "ds_bpermute" | "ds_bpermute_fi" => {
                let offset = statement.take_integer("offset").unwrap_or(0) as u32;
                let halves = matches!(context.family, crate::chip::Family::Rdna2 | crate::chip::Family::Rdna3);
                let group = if halves { 32 } else { context.lanes };
                gather(
                    2,
                    Pattern::Addressed { address: vector(1)?, offset, group, fetch_inactive: name.ends_with("fi") },
                )
            }
            "ds_permute" => {
                let offset = statement.take_integer("offset").unwrap_or(0) as u32;
                Some(Self::Scatter { to: vector(0)?, from: vector(2)?, address: vector(1)?, offset })
            }
            _ => None,
        }
    }

    pub fn execute(&self, registers: &mut Registers) {
        let (exec, lanes) = (registers.exec(), registers.lanes);
        match *self {
            Self::Read { to, from, lane } => {
                let lane = lane.map_or(exec.trailing_zeros(), |lane| lane.read(registers));
                registers.scalar[to] = registers.vector[from][lane as usize % lanes];
            }
            Self::Write { to, from, lane } => {
                let (lane, value) = (lane.read(registers) as usize % lanes, from.read(registers));
                registers.vector[to][lane] = value;
            }
            Self::Gather { to, from, ref pattern } => {
                let mut values = registers.vector[from].map(u64::from);
                for lane in lanes_of(pattern.apply(&mut values[..lanes], registers)) {
                    registers.vector[to][lane] = values[lane] as u32;
                }
            }
            Self::Scatter { to, from, address, offset } => {
                let mut received = [0; MAX_LANES];
                for lane in lanes_of(exec) {
                    let target = registers.vector[address][lane].wrapping_add(offset) as usize / 4 % lanes;
                    received[target] = registers.vector[from][lane];
                }
                lanes_of(exec).for_each(|lane| registers.vector[to][lane] = received[lane]);
            }
            Self::SwapBlocks { first, second, block } => {
                let before = [registers.vector[second], registers.vector[first]];
                for lane in lanes_of(exec) {
                    let is_odd = lane & block != 0;
                    registers.vector[if is_odd { first } else { second }][lane] =
                        before[usize::from(!is_odd)][lane ^ block];
                }
            }
        }
    }
}

impl Pattern {
    fn apply(&self, values: &mut [u64], registers: &Registers) -> u64 {
        let dpp = match *self {
            Self::Fixed(ref dpp) => dpp,
            Self::Addressed { address, offset, group, fetch_inactive } => {
                let named = |lane: usize| registers.vector[address][lane].wrapping_add(offset) as usize / 4;
                &Dpp::new(|lane| Some(lane & !(group - 1) | named(lane) & (group - 1)), true, fetch_inactive)
            }
            Self::Row { ref selects, flip, fetch_inactive, bound_control } => {
                let select = |lane: usize| match *selects {
                    RowSelects::Nibbles(words) => words[lane / 8 % 2].read(registers) >> (lane % 8 * 4),
                    RowSelects::PerLane(register) => registers.vector[register][lane],
                };
                &Dpp::new(|lane| Some((lane & !15 ^ flip) | select(lane) as usize & 15), bound_control, fetch_inactive)
            }
        };
        dpp.apply(values, registers.exec())
    }
}

/// The pattern of `ds_swizzle`, from LLVM's spelling of its offset. It works within 32 lanes.
fn swizzle(offset: &str) -> Option<Dpp> {
    let within =
        |source: &dyn Fn(usize) -> usize| Some(Dpp::new(|lane| Some(lane & 32 | source(lane & 31) & 31), true, false));
    let Some(arguments) = offset.strip_prefix("swizzle(") else {
        let masks = integer(offset).filter(|&bits| bits < 0x8000)? as usize;
        return within(&|lane| (lane & masks | masks >> 5) ^ masks >> 10);
    };
    let (mode, arguments) = arguments.trim_end_matches(')').split_once(',')?;
    let numbers: Vec<usize> = arguments.split(',').filter_map(|number| number.parse().ok()).collect();
    match (mode, &numbers[..]) {
        ("QUAD_PERM", [_, _, _, _]) => within(&|lane| lane & !3 | numbers[lane % 4]),
        ("SWAP", [size]) => within(&|lane| lane ^ size),
        ("REVERSE", [size @ (1..)]) => within(&|lane| lane ^ (size - 1)),
        ("BROADCAST", [size @ (1..), chosen]) => within(&|lane| lane & !(size - 1) | chosen),
        ("ROTATE", [direction, count]) => {
            within(&|lane| if *direction == 0 { lane + count } else { lane + 32 - count })
        }
        ("BITMASK_PERM", _) => within(&|lane| {
            // One letter for each bit, highest first: preserve, invert, 0 or 1.
            arguments.trim_matches('"').bytes().zip((0..5).rev()).fold(0, |source, (letter, bit)| match letter {
                b'p' => source | lane & 1 << bit,
                b'i' => source | !lane & 1 << bit,
                _ => source | usize::from(letter == b'1') << bit,
            })
        }),
        _ => None,
    }
}
