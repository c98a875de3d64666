//! Moves between the lanes of a wave, each by the cheapest instruction that the chip has for it.

use super::{Lowering, Tile};
use crate::gpu::lane::{Kind, Move, Pure, Reg};
use crate::target::CrossLane;
use crate::tile::{Binary, Element};

/// DPP works within rows of 16 lanes.
pub(super) const ROW_BITS: u8 = 4;

const SWAP_NEIGHBOURS: u32 = 0xb1;
const SWAP_PAIRS: u32 = 0x4e;
const ROW_SHL: u32 = 0x100;
const ROW_SHR: u32 = 0x110;
const ROW_ROR: u32 = 0x120;
const WAVE_SHL_1: u32 = 0x130;
const WAVE_SHR_1: u32 = 0x138;
const ROW_HALF_MIRROR: u32 = 0x141;
const ROW_BCAST_15: u32 = 0x142;
const ROW_BCAST_31: u32 = 0x143;
const ROW_XMASK: u32 = 0x160;
const SAME_LANES: u64 = 0xfedc_ba98_7654_3210;

/// The lane that each lane reads from.
#[derive(Clone, Copy)]
pub(super) enum Partner {
    /// The one that differs in `bit`. It may also differ in the bits of `settled`, across which all lanes agree.
    Across { bit: u8, settled: u32 },
    /// The one whose number is greater by `distance`. If there is none, or it is in another row and `within_row` is
    /// set, the value is arbitrary.
    Shifted { distance: i32, within_row: bool },
    /// For lanes with `bit` set, the last one below them that has it clear.
    EndOfLowerHalf { bit: u8 },
    /// The one whose number has the bits of `value` within `mask`, and is otherwise the same.
    Fixed { mask: u32, value: u32 },
}

impl Lowering<'_> {
    pub(super) fn fetch(&mut self, tiles: &[Tile], partner: Partner) -> Vec<Tile> {
        let Some(native) = self.native_move(partner) else {
            let lane = self.partner_lane(partner);
            return tiles.iter().map(|tile| tile.iter().map(|&reg| self.fetch_from(reg, lane)).collect()).collect();
        };
        tiles.iter().map(|tile| tile.iter().map(|&reg| self.moved(native, &[reg])).collect()).collect()
    }

    pub(super) fn fetch_from(&mut self, reg: Reg, lane: Reg) -> Reg {
        match self.b.program.constant(lane) {
            Some(lane) => self.moved(Move::Lane(lane as u32), &[reg]),
            None => self.moved(Move::Index, &[reg, lane]),
        }
    }

    fn moved(&mut self, how: Move, operands: &[Reg]) -> Reg {
        if self.b.program.constant(operands[0]).is_some() {
            return operands[0];
        }
        let element = self.b.element(operands[0]);
        self.b.emit(Kind::Move(how), operands, &[element])[0]
    }

    fn native_move(&self, partner: Partner) -> Option<Move> {
        use CrossLane::*;
        Some(match (self.chip.cross_lane, partner) {
            (Shuffle, Partner::Across { bit, .. }) => Move::Xor(1 << bit),
            (Shuffle, _) => return None,
            (_, Partner::Across { bit: 0, .. }) => Move::Dpp(SWAP_NEIGHBOURS),
            (_, Partner::Across { bit: 1, .. }) => Move::Dpp(SWAP_PAIRS),
            (DppPermlane, Partner::Across { bit: bit @ (2 | 3), .. }) => Move::Dpp(ROW_XMASK + (1 << bit)),
            (DppPermlane, Partner::Across { bit: ROW_BITS, .. }) => Move::OtherRow(SAME_LANES),
            (_, Partner::Across { bit: 2, settled }) if settled & 3 == 3 => Move::Dpp(ROW_HALF_MIRROR),
            (_, Partner::Across { bit: 2, settled }) if settled & 8 == 8 => Move::Dpp(ROW_ROR + 4),
            (_, Partner::Across { bit: 3, .. }) => Move::Dpp(ROW_ROR + 8),
            (_, Partner::Across { bit: bit @ (2 | ROW_BITS), .. }) => Move::Xor(1 << bit),
            (_, Partner::Shifted { distance, within_row: true }) => {
                Move::Dpp(if distance < 0 { ROW_SHR } else { ROW_SHL } + distance.unsigned_abs())
            }
            (DppBroadcast, Partner::Shifted { distance: -1, .. }) => Move::Dpp(WAVE_SHR_1),
            (DppBroadcast, Partner::Shifted { distance: 1, .. }) => Move::Dpp(WAVE_SHL_1),
            (DppBroadcast, Partner::EndOfLowerHalf { bit: ROW_BITS }) => Move::Dpp(ROW_BCAST_15),
            (DppBroadcast, Partner::EndOfLowerHalf { bit: 5 }) => Move::Dpp(ROW_BCAST_31),
            (DppPermlane, Partner::EndOfLowerHalf { bit: ROW_BITS }) => Move::OtherRow(u64::MAX),
            (_, Partner::Fixed { mask, value }) if mask < 4 => {
                Move::Dpp((0..4).map(|lane| (lane & !mask | value) << (2 * lane)).sum())
            }
            _ => return None,
        })
    }

    fn partner_lane(&mut self, partner: Partner) -> Reg {
        let lanes = self.workgroup.lanes();
        let thread = self.b.pure(Pure::Thread, &[], Element::I32);
        let (lane, kept, set) = match partner {
            Partner::Across { bit, .. } => (self.b.with_constant(Binary::Xor, thread, 1 << bit), lanes, 0),
            Partner::Shifted { distance, .. } => {
                (self.b.with_constant(Binary::AddI, thread, distance.into()), lanes, 0)
            }
            Partner::EndOfLowerHalf { bit } => (thread, lanes & !((2 << bit) - 1), (1 << bit) - 1),
            Partner::Fixed { mask, value } => (thread, lanes & !mask, value),
        };
        let lane = self.b.with_constant(Binary::And, lane, kept.into());
        self.b.with_constant(Binary::Or, lane, set.into())
    }
}
