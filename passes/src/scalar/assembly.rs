//! A kernel's own inline assembly, and the checks of it that LLVM would answer by ending the process.

use super::Element;
use crate::error::{Error, Result};

/// The most elements that one run may take of an operand.
const MOST_PACKED: i64 = 64;
const REGISTER_BITS: u32 = 32;

/// `tl.inline_asm_elementwise`. One run takes `pack` elements of each operand, and gives as many of each result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Assembly {
    pub text: String,
    /// In LLVM's syntax.
    pub constraints: String,
    pub pack: usize,
    pub is_pure: bool,
}

impl Assembly {
    pub fn new(text: &str, constraints: &str, pack: i64, is_pure: bool) -> Result<Self> {
        if !(1..=MOST_PACKED).contains(&pack) || pack.count_ones() != 1 {
            return Err(Error::invalid(format!(
                "inline assembly packs a power of two up to {MOST_PACKED}, not {pack}"
            )));
        }
        let constraints = constraints.split_whitespace().collect();
        Ok(Self { text: text.to_owned(), constraints, pack: pack as usize, is_pure })
    }

    /// How many elements share a register, as in Triton.
    pub fn per_register(&self, element: Element) -> usize {
        self.pack.min((REGISTER_BITS / element.bits()).max(1) as usize)
    }

    /// The bits in each register that values of these types take.
    fn registers(&self, elements: &[Element]) -> Vec<u32> {
        let of_one = |&element: &Element| {
            let shared = self.per_register(element);
            vec![element.bits() * shared as u32; self.pack / shared]
        };
        elements.iter().flat_map(of_one).collect()
    }

    /// `letters` are the constraints that `chip` has.
    pub fn check(&self, operands: &[Element], results: &[Element], chip: &str, letters: &str) -> Result<()> {
        let (outputs, inputs) = (self.registers(results), self.registers(operands));
        let all: Vec<_> = self.constraints.split_terminator(',').collect();
        let (named, clobbers) = all.split_at(all.iter().take_while(|each| !each.starts_with('~')).count());
        let written = named.iter().take_while(|each| each.starts_with('=')).count();
        if [written, named.len() - written] != [outputs.len(), inputs.len()] {
            let (outputs, inputs) = (outputs.len(), inputs.len());
            return Err(Error::invalid(format!(
                "the constraints '{}' must name {outputs} outputs and then {inputs} inputs",
                self.constraints
            )));
        }
        let is_register = |each: &str| {
            let name = each.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
            name.is_some_and(|name| !name.is_empty() && !name.contains(['{', '}']))
        };
        let is_class = |each: &str| is_register(each) || each.len() == 1 && letters.contains(each);
        let mut tied = vec![false; written];
        let mut fits = |place: usize, each: &str| match (place.checked_sub(written), each.parse::<usize>()) {
            (None, _) => is_class(each[1..].strip_prefix('&').unwrap_or(&each[1..])),
            (Some(input), Ok(output)) if !each.starts_with('+') => {
                outputs.get(output) == Some(&inputs[input]) && !std::mem::replace(&mut tied[output], true)
            }
            _ => is_class(each) || matches!(each, "i" | "n"),
        };
        let unfit = named.iter().enumerate().find(|&(place, each)| !fits(place, each)).map(|(_, each)| each);
        match unfit.or(clobbers.iter().find(|each| !each.strip_prefix('~').is_some_and(is_register))) {
            Some(each) => Err(Error::unsupported(format!(
                "this inline assembly is not for {chip}, which cannot meet the constraint '{each}'"
            ))),
            None => self.check_references(named.len()),
        }
    }

    /// Each `$` starts `$$`, `$0`, `${0}`, `${0:x}` or `${:uid}`.
    fn check_references(&self, count: usize) -> Result<()> {
        let is_operand = |digits: &str| {
            digits.bytes().all(|byte| byte.is_ascii_digit()) && digits.parse().is_ok_and(|number: usize| number < count)
        };
        let is_sound = |rest: &str| match rest.strip_prefix('{').and_then(|rest| rest.split_once('}')) {
            Some((inside, _)) => match inside.split_once(':') {
                Some(("", special)) => matches!(special, "uid" | "comment" | "private"),
                Some((digits, modifier)) => is_operand(digits) && modifier.len() == 1,
                None => is_operand(inside),
            },
            None => is_operand(rest.split(|letter: char| !letter.is_ascii_digit()).next().unwrap_or_default()),
        };
        match self.text.split("$$").flat_map(|piece| piece.split('$').skip(1)).find(|rest| !is_sound(rest)) {
            Some(rest) => {
                let word = rest.split([' ', ',', ';', '\n']).next().unwrap_or_default();
                Err(Error::invalid(format!("'${word}' is none of this inline assembly's {count} operands")))
            }
            None if self.text.contains('\0') => Err(Error::invalid("this inline assembly holds a zero byte")),
            None => Ok(()),
        }
    }
}
