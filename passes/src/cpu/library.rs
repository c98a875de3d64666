//! Calls to the C math library, and to our own functions for what only GPU vendors' libraries have.

use std::ffi::{CStr, CString};

use super::builder::{Operand, Ssa, Ty, widest};
use super::lower::Lowering;
use super::special;
use crate::error::{Error, ErrorKind, Result};
use crate::tile::Element;

/// The functions of libm that a kernel may declare, by signature. `F` is the float type, `i` an `int` and `l` a `long`,
/// with the result last. A name that is not here is never looked up.
const LIBM: &[(&str, &str)] = &[
    ("FF", "acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs floor j0 j1"),
    ("FF", "lgamma log log10 log1p log2 logb nearbyint rint round sin sinh sqrt tan tanh tgamma trunc y0 y1"),
    ("FFF", "atan2 copysign fdim fmax fmin fmod hypot nextafter pow remainder"),
    ("FFFF", "fma"),
    ("FiF", "ldexp scalbn"),
    ("iFF", "jn yn"),
    ("Fi", "ilogb"),
    ("Fl", "llrint llround lrint lround"),
];
/// The lanes of glibc's AVX2 functions of f32.
const LIBMVEC_LANES: u32 = 8;

fn find(library: &CStr, name: &str) -> Option<*const ()> {
    let name = CString::new(name).ok()?;
    // SAFETY: both names end in a zero. The library is never closed, so the address stays valid.
    let address = unsafe {
        let handle = libc::dlopen(library.as_ptr(), libc::RTLD_LAZY);
        if handle.is_null() { handle } else { libc::dlsym(handle, name.as_ptr()) }
    };
    (!address.is_null()).then_some(address.cast_const().cast())
}

fn find_in_libm(stem: &str, float: Element) -> Result<*const ()> {
    let name = if float == Element::F32 { format!("{stem}f") } else { stem.to_owned() };
    let missing = || Error::new(ErrorKind::Environment, format!("the C math library has no `{name}`"));
    find(c"libm.so.6", &name).ok_or_else(missing)
}

fn find_in_libmvec(stem: &str, operands: usize) -> Option<*const ()> {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        return find(c"libmvec.so.1", &format!("_ZGVdN{LIBMVEC_LANES}{}_{stem}f", "v".repeat(operands)));
    }
    None
}

impl Lowering<'_> {
    /// Calls a function whose operands and result are all f32 or all f64.
    pub fn call_libm(&mut self, stem: &str, operands: &[Ssa]) -> Result<Ssa> {
        let ty = operands[0].ty.with_lanes(widest(operands));
        let vector = (ty.element == Element::F32 && ty.lanes >= LIBMVEC_LANES && !self.deterministic)
            .then(|| find_in_libmvec(stem, operands.len()));
        Ok(match vector.flatten() {
            Some(function) => self.call_in_parts(function, operands, ty, LIBMVEC_LANES),
            None => self.call_in_parts(find_in_libm(stem, ty.element)?, operands, ty, 1),
        })
    }

    /// Calls a function that the kernel declares.
    pub fn call_library(&mut self, name: &str, operands: &[Ssa], result: Element) -> Result<Ssa> {
        let types: Vec<_> = operands.iter().map(|operand| operand.ty.element).chain([result]).collect();
        let float = if types.contains(&Element::F64) { Element::F64 } else { Element::F32 };
        let letter = |&element: &Element| match element {
            Element::I32 => 'i',
            Element::I64 => 'l',
            _ if element == float => 'F',
            _ => '?',
        };
        let signature: String = types.iter().map(letter).collect();
        let stem = match (name.strip_prefix("__ocml_"), name.strip_prefix("__nv_").unwrap_or(name)) {
            (Some(rest), _) => rest.strip_suffix(if float == Element::F32 { "_f32" } else { "_f64" }),
            (None, rest) if float == Element::F32 => rest.strip_suffix('f'),
            (None, rest) => Some(rest),
        };
        let (stem, ty) = (stem.unwrap_or_default(), Ty { element: result, lanes: widest(operands) });
        if LIBM.iter().any(|&(kind, names)| kind == signature && names.split(' ').any(|known| known == stem)) {
            return Ok(self.call_in_parts(find_in_libm(stem, float)?, operands, ty, 1));
        }
        if let Some(function) = special::find(stem, operands.len()).filter(|_| types.iter().all(|&ty| ty == float)) {
            let wide: Vec<_> = operands.iter().map(|&operand| self.narrow(operand, Element::F64)).collect();
            let value = self.call_in_parts(function, &wide, ty.with(Element::F64), 1);
            return Ok(self.narrow(value, result));
        }
        Err(Error::unsupported(format!(
            "the CPU has no function `{name}` of these types; write it with Triton's own operations"
        )))
    }

    /// Calls `function` on `part` lanes at a time.
    fn call_in_parts(&mut self, function: *const (), operands: &[Ssa], result: Ty, part: u32) -> Ssa {
        let operands: Vec<_> = operands.iter().map(|&operand| self.b.splat(operand, result.lanes)).collect();
        if result.lanes == part {
            return self.b.call(function, &operands.into_iter().map(Operand::Value).collect::<Vec<_>>(), result);
        }
        let slots: Vec<_> = (0..=operands.len()).map(|number| self.b.lane_slot(number)).collect();
        slots[1..].iter().zip(&operands).for_each(|(&slot, &operand)| self.b.store(slot, operand));
        let open = self.b.begin_loop((result.lanes / part).into(), &[]);
        let lane = self.b.op_constant("mul", open.counter, part.into());
        let mut arguments = Vec::new();
        for (&slot, operand) in slots[1..].iter().zip(&operands) {
            let pointer = self.b.advance(slot, lane, operand.ty.element);
            arguments.push(Operand::Value(self.b.load(pointer, operand.ty.with_lanes(part))));
        }
        let value = self.b.call(function, &arguments, result.with_lanes(part));
        let pointer = self.b.advance(slots[0], lane, result.element);
        self.b.store(pointer, value);
        self.b.end_loop(open, &[]);
        self.b.load(slots[0], result)
    }
}
