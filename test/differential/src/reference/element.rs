//! The ops on single elements. `None` is a result that TTIR leaves open.

use crate::ttir::Scalar;

pub fn integer(name: &str, ty: Scalar, operands: &[u64]) -> Option<u64> {
    let (a, b) = (operands[0], operands[operands.len() - 1]);
    let (signed_a, signed_b) = (ty.signed(a), ty.signed(b));
    let divides = b != 0 && !(signed_b == -1 && a == 1 << (ty.bits() - 1));
    let shifts = b < ty.bits().into();
    Some(ty.wrap(match name {
        "arith.addi" => a.wrapping_add(b),
        "arith.subi" => a.wrapping_sub(b),
        "arith.muli" => a.wrapping_mul(b),
        "arith.divsi" => divides.then(|| signed_a / signed_b)? as u64,
        "arith.remsi" => divides.then(|| signed_a % signed_b)? as u64,
        "arith.divui" => a.checked_div(b)?,
        "arith.remui" => a.checked_rem(b)?,
        "arith.andi" => a & b,
        "arith.ori" => a | b,
        "arith.xori" => a ^ b,
        "arith.shli" => shifts.then(|| a << b)?,
        "arith.shrui" => shifts.then(|| a >> b)?,
        "arith.shrsi" => shifts.then(|| signed_a >> b)? as u64,
        "arith.minsi" => signed_a.min(signed_b) as u64,
        "arith.maxsi" => signed_a.max(signed_b) as u64,
        "arith.minui" => a.min(b),
        "arith.maxui" => a.max(b),
        "math.absi" => signed_a.unsigned_abs(),
        "tt.mulhiui" => ((u128::from(a) * u128::from(b)) >> ty.bits()) as u64,
        _ => unreachable!("no integer op {name}"),
    }))
}

/// Without `is_strict`, a product may be fused with a sum, and a quotient or root may be approximate.
pub fn float(name: &str, ty: Scalar, operands: &[u64], is_strict: bool) -> Option<u64> {
    let (a, b) = (ty.decode(operands[0]), ty.decode(operands[operands.len() - 1]));
    let are_opposite_zeros = a == b && a.is_sign_negative() != b.is_sign_negative();
    // Rounding these to f64 first changes nothing, since it has over twice the digits of the narrower types.
    Some(ty.encode(match name {
        "arith.addf" => a + b,
        "arith.subf" => a - b,
        "arith.mulf" if is_strict || !a.is_finite() || !b.is_finite() || a == 0.0 || b == 0.0 => a * b,
        "arith.mulf" => {
            Some(a * b).filter(|&p| p.is_normal() && ty.decode(ty.encode(p)) == p && a.mul_add(b, -p) == 0.0)?
        }
        "math.fma" if ty == Scalar::F32 => (a as f32).mul_add(ty.decode(operands[1]) as f32, b as f32).into(),
        "math.fma" => a.mul_add(ty.decode(operands[1]), b),
        "arith.divf" => is_strict.then(|| a / b)?,
        "math.sqrt" => is_strict.then(|| a.sqrt())?,
        "tt.precise_divf" => a / b,
        "tt.precise_sqrt" => a.sqrt(),
        "arith.negf" => -a,
        "math.absf" => a.abs(),
        "math.floor" => a.floor(),
        "math.ceil" => a.ceil(),
        "arith.maxnumf" => (!are_opposite_zeros).then(|| a.max(b))?,
        "arith.minnumf" => (!are_opposite_zeros).then(|| a.min(b))?,
        "arith.maximumf" | "arith.minimumf" if a.is_nan() || b.is_nan() => f64::NAN,
        "arith.maximumf" => std::cmp::max_by(a, b, f64::total_cmp),
        "arith.minimumf" => std::cmp::min_by(a, b, f64::total_cmp),
        _ => unreachable!("no float op {name}"),
    }))
}

pub fn compare(predicate: &str, ty: Scalar, a: u64, b: u64) -> bool {
    let (kind, relation) = predicate.split_at(predicate.len() - 2);
    let order = match kind {
        _ if ty.is_float() => ty.decode(a).partial_cmp(&ty.decode(b)),
        "s" => Some(ty.signed(a).cmp(&ty.signed(b))),
        _ => Some(a.cmp(&b)),
    };
    order.map_or(kind == "u", |order| match relation {
        "eq" => order.is_eq(),
        "ne" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        "ge" => order.is_ge(),
        _ => unreachable!("no predicate {predicate}"),
    })
}

pub fn cast(name: &str, from: Scalar, to: Scalar, bits: u64) -> Option<u64> {
    let value = from.decode(bits);
    let truncated = |least: f64, end: f64| (least..end).contains(&value.trunc()).then(|| to.wrap(value as i128 as u64));
    let half = 2.0_f64.powi(to.bits() as i32 - 1);
    match name {
        "extsi" => Some(to.wrap(from.signed(bits) as u64)),
        "extui" | "trunci" => Some(to.wrap(bits)),
        "extf" | "truncf" => Some(to.encode(value)),
        "sitofp" => Some(nearest(from.signed(bits).into(), to)),
        "uitofp" => Some(nearest(bits.into(), to)),
        "fptosi" => truncated(-half, half),
        "fptoui" => truncated(0.0, 2.0 * half),
        // A NaN's bits are open, and a signalling one may act differently.
        "bitcast" => (!value.is_nan() && !to.decode(bits).is_nan()).then_some(bits),
        _ => unreachable!("no cast {name}"),
    }
}

/// Rounds once, where going through f64 would round twice.
fn nearest(integer: i128, to: Scalar) -> u64 {
    let size = integer.unsigned_abs();
    let unit = 1 << (128 - size.leading_zeros()).saturating_sub(to.precision());
    let (units, rest) = (size / unit, size % unit);
    let goes_up = 2 * rest > unit || (2 * rest == unit && units % 2 == 1);
    to.encode((integer.signum() * ((units + u128::from(goes_up)) * unit) as i128) as f64)
}

pub fn atomic(name: &str, ty: Scalar, old: u64, new: u64) -> Option<u64> {
    let name = match name {
        "exch" => return Some(new),
        "fadd" => {
            // Sums of integers far inside the type's range are the same in any order.
            let is_small = |bits| {
                ty.decode(bits).fract() == 0.0 && ty.decode(bits).abs() < f64::from(1 << (ty.precision() / 2 + 2))
            };
            return float("arith.addf", ty, &[old, new], true).filter(|_| is_small(old) && is_small(new));
        }
        "add" => "arith.addi",
        "and" => "arith.andi",
        "or" => "arith.ori",
        "xor" => "arith.xori",
        "max" => "arith.maxsi",
        "min" => "arith.minsi",
        "umax" => "arith.maxui",
        "umin" => "arith.minui",
        _ => unreachable!("no atomic {name}"),
    };
    integer(name, ty, &[old, new])
}
