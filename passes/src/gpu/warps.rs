//! Chooses how many waves run a program, and how many they stand in for.

use super::access::Analysis;
use super::layout::{MAX_BITS, Workgroup};
use crate::error::{Error, ErrorKind, Result};
use crate::target::Chip;
use crate::tile::OpKind;

/// A thread holds at most 2 to this power of one tile's elements.
const MAX_REGISTER_BITS: usize = 7;
/// What it holds of each piece, once a tile has to be worked in pieces.
const PIECE_REGISTER_BITS: usize = 5;
const CARRIED_REGISTER_BITS: usize = 4;
/// Smaller pieces keep a long kernel to about this many instructions, so that no compile takes minutes.
const INSTRUCTION_BUDGET: usize = 40_000;

pub struct Waves {
    pub real: Workgroup,
    /// The workgroup that tiles are laid out over. If it is larger, each real wave plays several of its waves in turn.
    pub played: Workgroup,
}

pub fn choose(analysis: &Analysis, chip: &Chip, asked_for: Option<u32>) -> Result<Waves> {
    let mut sizes = Vec::new();
    let mut too_large = None;
    analysis.kernel.body.walk(&mut |op| {
        let bits = analysis.op_bits(op);
        let inner: usize = match &op.kind {
            OpKind::If { .. } | OpKind::For { .. } | OpKind::While { .. } => 0,
            kind => kind.blocks().iter().map(|block| block.ops.len()).sum(),
        };
        sizes.push((bits, 1 + inner));
        too_large = too_large.or((bits > MAX_BITS).then_some(&op.origin));
    });
    if let Some(origin) = too_large {
        return Err(
            Error::new(ErrorKind::Limit, format!("a tile is past the limit of {} elements", 1 << MAX_BITS)).at(origin)
        );
    }
    let (largest, lane_bits) =
        (sizes.iter().map(|&(bits, _)| bits).max().unwrap_or(0), chip.wave_size.ilog2() as usize);
    let warps = match asked_for {
        Some(warps) if !warps.is_power_of_two() => {
            return Err(Error::invalid(format!("the number of warps must be a power of two, and {warps} is not")));
        }
        Some(warps) => warps.min(chip.max_warps()),
        None => suited(analysis, chip, largest),
    };
    let thread_bits = lane_bits + warps.ilog2() as usize;
    let instructions =
        |thread_bits: usize| sizes.iter().map(|&(bits, cost)| cost << bits.saturating_sub(thread_bits)).sum::<usize>();
    let mut played =
        if largest > thread_bits + MAX_REGISTER_BITS { largest - PIECE_REGISTER_BITS } else { thread_bits };
    while instructions(played) > INSTRUCTION_BUDGET && played + 2 < largest {
        played += 1;
    }
    let workgroup =
        |thread_bits: usize| Workgroup { lane_bits: lane_bits as u8, wave_bits: (thread_bits - lane_bits) as u8 };
    Ok(Waves { real: workgroup(thread_bits), played: workgroup(played) })
}

/// The index bits of the largest tile that a loop can carry beside its own, without crowding the registers.
pub fn carried_bits(chip: &Chip, asked_for: Option<u32>) -> usize {
    let warps = asked_for.unwrap_or(u32::MAX).clamp(1, chip.max_warps() / 2);
    (warps * chip.wave_size).ilog2() as usize + CARRIED_REGISTER_BITS
}

fn suited(_analysis: &Analysis, chip: &Chip, largest: usize) -> u32 {
    ((1 << largest) / (16 * chip.wave_size)).clamp(1, chip.max_warps() / 2)
}
