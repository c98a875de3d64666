//! Data-parallel primitives: the first source of an instruction comes from another lane.

use crate::registers::{MAX_LANES, lanes_of};
use crate::syntax::Statement;

#[derive(Clone, Debug)]
pub struct Dpp {
    /// The lane that each lane reads, if that is in range.
    sources: [Option<u8>; MAX_LANES],
    /// The lanes that the row and bank masks let write.
    enabled: u64,
    /// Whether a lane with no source reads zero, rather than skip its write.
    bound_control: bool,
    fetch_inactive: bool,
}

/// The lane that `lane` reads under a control with the number `n`.
type Control = fn(lane: i64, n: i64) -> Option<i64>;

const CONTROLS: [(&str, Control); 13] = [
    ("row_shl", |lane, n| (lane % 16 + n < 16).then_some(lane + n)),
    ("row_shr", |lane, n| (lane % 16 >= n).then_some(lane - n)),
    ("row_ror", |lane, n| Some(lane & !15 | (lane - n) & 15)),
    ("wave_shl", |lane, _| (lane < 63).then_some(lane + 1)),
    ("wave_shr", |lane, _| (lane > 0).then_some(lane - 1)),
    ("wave_rol", |lane, _| Some(lane + 1)),
    ("wave_ror", |lane, _| Some(lane - 1)),
    ("row_mirror", |lane, _| Some(lane ^ 15)),
    ("row_half_mirror", |lane, _| Some(lane ^ 7)),
    ("row_bcast", |lane, n| (lane > n).then_some((lane & !n) - 1)),
    ("row_newbcast", |lane, n| Some(lane & !15 | n)),
    ("row_share", |lane, n| Some(lane & !15 | n)),
    ("row_xmask", |lane, n| Some(lane ^ n)),
];

impl Dpp {
    pub fn new(source: impl Fn(usize) -> Option<usize>, bound_control: bool, fetch_inactive: bool) -> Self {
        let sources = std::array::from_fn(|lane| source(lane).map(|source| (source % MAX_LANES) as u8));
        Self { sources, enabled: u64::MAX, bound_control, fetch_inactive }
    }

    /// `None` if the statement has no DPP control.
    pub(super) fn take(statement: &mut Statement<'_>) -> Option<Self> {
        let mut dpp = if let Some(list) = statement.take_list("quad_perm") {
            Self::new(|lane| Some(lane & !3 | *list.get(lane % 4)? as usize), false, false)
        } else if let Some(list) = statement.take_list("dpp8") {
            Self::new(|lane| Some(lane & !7 | *list.get(lane % 8)? as usize), true, false)
        } else {
            let (control, n) = CONTROLS.iter().find_map(|(name, control)| Some((control, statement.take(name)?)))?;
            let n = crate::syntax::integer(n).unwrap_or(0);
            Self::new(|lane| control(lane as i64, n).map(|source| source as usize), false, false)
        };
        let [rows, banks] = ["row_mask", "bank_mask"].map(|name| statement.take_integer(name).unwrap_or(0xf));
        dpp.enabled = (0..64).map(|lane| ((rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) as u64) << lane).sum();
        dpp.bound_control |= statement.take_flag("bound_ctrl");
        dpp.fetch_inactive = statement.take_flag("fi");
        Some(dpp)
    }

    /// Moves `values` between lanes, and gives the lanes that write.
    pub fn apply(&self, values: &mut [u64], exec: u64) -> u64 {
        let mut before = [0; MAX_LANES];
        before[..values.len()].copy_from_slice(values);
        let readable = if self.fetch_inactive { u64::MAX } else { exec };
        let mut enabled = exec & self.enabled;
        for lane in lanes_of(enabled) {
            match self.sources[lane] {
                Some(source) if readable >> source & 1 != 0 => values[lane] = before[usize::from(source)],
                _ if self.bound_control => values[lane] = 0,
                _ => enabled &= !(1 << lane),
            }
        }
        enabled
    }
}
