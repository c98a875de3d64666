//! The grid of programs that a launch runs.

use crate::{Error, Result, bail};
use std::str::FromStr;

/// Program counts along x, y and z. A count may be zero, and then nothing runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grid([u32; 3]);

impl Grid {
    /// Program ids are `i32`.
    const AXIS_LIMIT: u64 = i32::MAX as u64;
    const PROGRAM_LIMIT: u128 = 1 << 32;

    pub fn new(counts: [u64; 3]) -> Result<Self> {
        if let Some(count) = counts.into_iter().find(|&count| count > Self::AXIS_LIMIT) {
            bail!("the grid has {count} programs along one axis, past the limit of {}", Self::AXIS_LIMIT);
        }
        let programs: u128 = counts.into_iter().map(u128::from).product();
        if programs > Self::PROGRAM_LIMIT {
            bail!("the grid has {programs} programs, past the limit of {}", Self::PROGRAM_LIMIT);
        }
        Ok(Self(counts.map(|count| count as u32)))
    }

    pub fn counts(self) -> [u32; 3] {
        self.0
    }

    pub fn programs(self) -> u64 {
        self.0.into_iter().map(u64::from).product()
    }

    pub fn is_empty(self) -> bool {
        self.0.contains(&0)
    }
}

impl FromStr for Grid {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut counts = [1; 3];
        for (axis, part) in text.split(',').map(str::trim).enumerate() {
            if axis == 3 || part.is_empty() || !part.bytes().all(|byte| byte.is_ascii_digit()) {
                bail!("a grid is one to three whole numbers, as in 128 or 16,8,2");
            }
            counts[axis] = part.parse().map_err(|_| {
                Error::new(format!(
                    "the grid has {part} programs along one axis, past the limit of {}",
                    Self::AXIS_LIMIT
                ))
            })?;
        }
        Self::new(counts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn missing_axes_are_one() {
        assert_eq!("7".parse::<Grid>().unwrap().counts(), [7, 1, 1]);
        assert_eq!("2, 0,3".parse::<Grid>().unwrap().counts(), [2, 0, 3]);
    }

    #[test]
    fn malformed_grids_are_refused() {
        for text in ["", "1,", "-1", "1,2,3,4", "1.5", "x"] {
            assert!(text.parse::<Grid>().unwrap_err().to_string().contains("whole numbers"), "{text}");
        }
    }

    #[test]
    fn a_refusal_names_the_limit() {
        let refusal = |text: &str| text.parse::<Grid>().unwrap_err().to_string();
        assert!(refusal("2147483648").ends_with("limit of 2147483647"));
        assert!(refusal("1,99999999999999999999999").ends_with("limit of 2147483647"));
        assert!(refusal("2147483647,2147483647,2147483647").ends_with("limit of 4294967296"));
    }
}
