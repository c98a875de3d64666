//! Finds where two launches' answers differ.

use crate::{ElementType, NamedArray};
use std::fmt;

/// How one buffer differs between two launches. Any NaN equals any other, and the two zeros differ.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// How many elements differ, and how many there are.
    pub count: usize,
    pub total: usize,
    pub first: Mismatch,
    /// The earliest of those that lie furthest apart.
    pub furthest: Mismatch,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    /// The element's index along each axis of the array.
    pub index: Vec<usize>,
    pub values: [Number; 2],
    pub distance: Distance,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Integer(i128),
    /// A float that an `f32` holds exactly.
    Single(f32),
    Double(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Distance {
    Integer(u128),
    /// The size of the difference, and the number of steps from one float of the type to the next that it takes.
    Float {
        absolute: f64,
        ulps: u128,
    },
    /// Only one of the values is a NaN.
    Unordered,
}

/// Compares two results of launches that began with one array.
pub fn difference(left: &NamedArray, right: &NamedArray) -> Option<Difference> {
    let (element, size) = (left.element, left.element.size());
    let pairs = left.array.data.chunks_exact(size).zip(right.array.data.chunks_exact(size));
    let total = pairs.len();
    let mut mismatches = pairs.enumerate().filter(|(_, (left, right))| left != right).filter_map(|(position, pair)| {
        let bits = [pair.0, pair.1].map(|bytes| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
        Some((position, measure(element, left.array.dtype.is_signed(), bits)?))
    });
    let first = mismatches.next()?;
    let (count, furthest) = mismatches.fold((1, first), |(count, furthest), next| {
        (count + 1, if next.1.1.size() > furthest.1.1.size() { next } else { furthest })
    });
    let locate =
        |(position, (values, distance))| Mismatch { index: unravel(position, &left.array.shape), values, distance };
    Some(Difference { count, total, first: locate(first), furthest: locate(furthest) })
}

fn measure(element: ElementType, is_signed: bool, bits: [u64; 2]) -> Option<([Number; 2], Distance)> {
    let sign = 1_i128 << (element.size() * 8 - 1);
    let [Some(left), Some(right)] = bits.map(|bits| element.float_value(bits)) else {
        let values = bits.map(i128::from).map(|bits| if is_signed { (bits ^ sign) - sign } else { bits });
        return Some((values.map(Number::Integer), Distance::Integer(values[0].abs_diff(values[1]))));
    };
    let ranks = bits.map(i128::from).map(|bits| if bits & sign == 0 { bits } else { sign - bits });
    let distance = match (left.is_nan(), right.is_nan()) {
        (true, true) => return None,
        (false, false) => Distance::Float { absolute: (left - right).abs(), ulps: ranks[0].abs_diff(ranks[1]) },
        _ => Distance::Unordered,
    };
    let number = |value| if element == ElementType::F64 { Number::Double(value) } else { Number::Single(value as f32) };
    Some(([left, right].map(number), distance))
}

fn unravel(mut position: usize, shape: &[usize]) -> Vec<usize> {
    let mut index = vec![0; shape.len()];
    for (place, extent) in index.iter_mut().zip(shape).rev() {
        *place = position % extent;
        position /= extent;
    }
    index
}

impl Distance {
    fn size(self) -> f64 {
        match self {
            Self::Integer(distance) => distance as f64,
            Self::Float { absolute, .. } => absolute,
            Self::Unordered => f64::INFINITY,
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => write!(f, "{value}"),
            Self::Single(value) => write!(f, "{value:?}"),
            Self::Double(value) => write!(f, "{value:?}"),
        }
    }
}

impl fmt::Display for Distance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(distance) => write!(f, "distance {distance}"),
            Self::Float { absolute, ulps } => write!(f, "distance {absolute:.3e} ({ulps} ulp)"),
            Self::Unordered => write!(f, "no distance, since one is NaN"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn distance(element: ElementType, is_signed: bool, bits: [u64; 2]) -> Option<String> {
        measure(element, is_signed, bits).map(|(_, distance)| distance.to_string())
    }

    #[test]
    fn distances_follow_the_type() {
        assert_eq!(distance(ElementType::I8, true, [0xff, 1]).unwrap(), "distance 2");
        assert_eq!(distance(ElementType::I8, false, [0xff, 1]).unwrap(), "distance 254");
        assert_eq!(distance(ElementType::BF16, false, [0x3f80, 0x3f82]).unwrap(), "distance 1.562e-2 (2 ulp)");
        assert_eq!(distance(ElementType::F16, false, [0x8001, 0x0001]).unwrap(), "distance 1.192e-7 (2 ulp)");
        assert_eq!(distance(ElementType::F16, false, [0x7e00, 0]).unwrap(), "no distance, since one is NaN");
        assert_eq!(distance(ElementType::F16, false, [0x7e00, 0xfe01]), None);
    }
}
