//! A launch and its answer, from the comments at the top of a case. `docs/ops.md` describes them.
//!
//! It reads only the project's own cases, and panics at a malformed one.

use half::{bf16, f16};
use red_runtime::npy::Array;

#[derive(Default)]
pub struct Header {
    pub grid: String,
    /// A flag for `red-opt`, if the kernel is to be converted with options.
    pub conversion: Option<String>,
    /// Scalars, and the file names of buffers.
    pub arguments: Vec<String>,
    pub buffers: Vec<Buffer>,
    /// Relative. With 0, even the sign of a zero must match.
    pub tolerance: f64,
    pub prints: Vec<String>,
    pub failure: Option<String>,
}

pub struct Buffer {
    pub file: String,
    kind: String,
    pub before: Vec<u8>,
    pub after: Vec<u8>,
    /// The same with the second of each `first|second`, which is as right.
    alternative: Vec<u8>,
}

fn width(kind: &str) -> usize {
    kind.trim_start_matches(char::is_alphabetic).parse::<usize>().unwrap() / 8
}

fn encode(kind: &str, text: &str) -> Vec<u8> {
    let float = || text.parse::<f64>().unwrap();
    let bits = match (kind, text.strip_prefix("0x")) {
        (_, Some(hex)) => u64::from_str_radix(hex, 16).unwrap(),
        ("f16", _) => f16::from_f64(float()).to_bits().into(),
        ("bf16", _) => bf16::from_f64(float()).to_bits().into(),
        ("f32", _) => (float() as f32).to_bits().into(),
        ("f64", _) => float().to_bits(),
        _ => text.parse::<i128>().unwrap() as u64,
    };
    bits.to_le_bytes()[..width(kind)].to_vec()
}

fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

fn float(kind: &str, bits: u64) -> Option<f64> {
    Some(match kind {
        "f16" => f16::from_bits(bits as u16).into(),
        "bf16" => bf16::from_bits(bits as u16).into(),
        "f32" => f32::from_bits(bits as u32).into(),
        "f64" => f64::from_bits(bits),
        _ => return None,
    })
}

/// Each word is a number, `first..end`, or `number*count`.
fn encode_all(kind: &str, words: &str, choice: usize) -> Vec<u8> {
    let expand = |word: &str| match (word.split_once(".."), word.split_once('*')) {
        (Some((first, end)), _) => {
            (first.parse::<i64>().unwrap()..end.parse().unwrap()).flat_map(|n| encode(kind, &n.to_string())).collect()
        }
        (_, Some((number, count))) => encode(kind, number).repeat(count.parse().unwrap()),
        _ => encode(kind, word),
    };
    words.split_whitespace().flat_map(|word| word.split('|').take(choice + 1).last()).flat_map(expand).collect()
}

impl Buffer {
    pub fn array(&self) -> Array {
        let class = if self.kind == "bf16" { "u" } else { &self.kind[..1] };
        Array::flat(&format!("{class}{}", width(&self.kind)), &self.before).unwrap()
    }

    pub fn compare(&self, written: &[u8], wanted: &[u8], tolerance: f64) -> Result<(), String> {
        let size = width(&self.kind);
        assert_eq!(written.len(), wanted.len());
        let pairs = written.chunks(size).zip(wanted.chunks(size));
        for (index, (got, wanted)) in pairs.map(|(got, wanted)| (bits(got), bits(wanted))).enumerate() {
            match float(&self.kind, got).zip(float(&self.kind, wanted)) {
                _ if got == wanted || got == bits(&self.alternative[index * size..][..size]) => {}
                Some((got, wanted)) if got.is_nan() && wanted.is_nan() => {}
                Some((got, wanted)) if (got - wanted).abs() < tolerance * wanted.abs() => {}
                Some((got, wanted)) => return Err(format!("{}[{index}] is {got:?}, not {wanted:?}", self.file)),
                None => return Err(format!("{}[{index}] is {got:#x}, not {wanted:#x}", self.file)),
            }
        }
        Ok(())
    }
}

impl Header {
    pub fn read(text: &str) -> Self {
        let (mut case, text) = (Self { grid: "1".into(), ..Self::default() }, text.replace("\n//   ", " "));
        for (key, rest) in text.lines().filter_map(|line| line.strip_prefix("// ")?.split_once(' ')) {
            let (name, tail) = rest.split_once(' ').unwrap_or((rest, ""));
            let file = format!("{name}.npy");
            match key {
                "GRID" => case.grid = rest.into(),
                "CONVERT" => case.conversion = Some(rest.into()),
                "TOLERANCE" => case.tolerance = rest.parse().unwrap(),
                "PRINTS" => case.prints.push(rest.into()),
                "FAILS" => case.failure = Some(rest.into()),
                "SCALAR" => case.arguments.push(tail.into()),
                "ALIAS" => case.arguments.push(file),
                "BUFFER" => {
                    let (kind, words) = tail.split_once(' ').unwrap();
                    let before = encode_all(kind, words, 0);
                    case.arguments.push(file.clone());
                    case.buffers.push(Buffer {
                        file,
                        kind: kind.into(),
                        after: before.clone(),
                        alternative: before.clone(),
                        before,
                    });
                }
                "EXPECT" => {
                    let buffer = case.buffers.iter_mut().find(|buffer| buffer.file == file).unwrap();
                    [buffer.after, buffer.alternative] = [0, 1].map(|choice| encode_all(&buffer.kind, tail, choice));
                    assert_eq!(buffer.after.len(), buffer.before.len(), "the length of {name}");
                }
                _ => assert!(key.len() < 4 || key != key.to_uppercase(), "unknown directive {key}"),
            }
        }
        case
    }
}
