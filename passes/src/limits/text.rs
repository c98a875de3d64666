//! Bounds what MLIR's recursive parser and printer will meet, by one pass over the text.
//!
//! An alias counts as the text that it stands for: a few lines that each name the one before twice would otherwise
//! make a type too large to print.

use std::collections::HashMap;

use super::work::Work;
use super::{FILE_BYTES, NESTING};

const RESULT_DIGITS: usize = 4;
/// A smaller file parses within a fraction of a second.
const LARGE_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Default)]
struct Expansion {
    depth: usize,
    bytes: usize,
}

/// An error holds the offset in the text, and the message.
pub(crate) fn check_text(text: &[u8]) -> Result<(), (usize, String)> {
    let mut aliases: HashMap<&[u8], Expansion> = HashMap::new();
    let mut defining: Option<(&[u8], Expansion)> = None;
    let mut open: Vec<u8> = Vec::new();
    let mut work = (text.len() >= LARGE_BYTES).then(Work::default);
    let mut signs = 0;
    let mut next = 0;
    while let Some(&byte) = text.get(next) {
        let start = next;
        let rest = &text[start..];
        next += token_length(rest);
        let token = &text[start..next];
        if let Some(work) = &mut work {
            work.count(start, token, &text[next..]).map_err(|message| (start, message))?;
        }
        let mut inner = Expansion::default();
        match byte {
            b'(' | b'[' | b'{' | b'<' => open.push(byte),
            b'>' => drop(open.pop_if(|last| *last == b'<')),
            b')' | b']' | b'}' => while open.pop() == Some(b'<') {},
            b'#' | b'!' if open.is_empty() && text[next..].trim_ascii_start().starts_with(b"=") => {
                aliases.extend(defining.replace((token, Expansion::default())));
            }
            // The parser makes room for as many results as a use such as `%0#7` names.
            b'#' if token.get(1..=RESULT_DIGITS + 1).is_some_and(|number| number.iter().all(u8::is_ascii_digit)) => {
                return Err((start, format!("this result number is past the limit of {RESULT_DIGITS} digits")));
            }
            b'#' | b'!' => inner = aliases.get(token).copied().unwrap_or_default(),
            b'\n' if open.is_empty() && defining.is_some_and(|(_, expansion)| expansion.depth > 0) => {
                aliases.extend(defining.take());
            }
            _ => {}
        }
        // An affine expression nests once for each sign in a row.
        signs = if token == b"-" || token.trim_ascii().is_empty() { signs + usize::from(byte == b'-') } else { 0 };
        let depth = open.len() + inner.depth + signs;
        if depth > NESTING {
            return Err((start, format!("the text is past the nesting limit of {NESTING}")));
        }
        if let Some((_, expansion)) = &mut defining {
            *expansion =
                Expansion { depth: expansion.depth.max(depth), bytes: expansion.bytes + token.len() + inner.bytes };
            if expansion.bytes > 2 * FILE_BYTES {
                return Err((
                    start,
                    format!("this alias expands past the file size limit of {} MiB", FILE_BYTES >> 20),
                ));
            }
        }
    }
    work.map_or(Ok(()), |work| work.check_calls())
}

/// The length of a string, comment, arrow or name, and otherwise 1.
fn token_length(rest: &[u8]) -> usize {
    let until = |from: usize, ends: &mut dyn FnMut(u8) -> bool| {
        rest[from..].iter().position(|&byte| ends(byte)).map_or(rest.len(), |length| from + length)
    };
    match rest {
        [b'"', ..] => {
            let mut escaped = false;
            let end = until(1, &mut |byte| {
                let ends = !escaped && matches!(byte, b'"' | b'\n');
                escaped = !escaped && byte == b'\\';
                ends
            });
            rest.len().min(end + 1)
        }
        [b'/', b'/', ..] => until(2, &mut |byte| matches!(byte, b'\n' | b'\r')),
        [b'-', b'>', ..] | [b'<', b'=', ..] => 2,
        [b'#' | b'!', ..] => until(1, &mut |byte| !continues_name(byte) && byte != b'-'),
        [b'%' | b'@' | b'^' | b'_' | b'a'..=b'z' | b'A'..=b'Z', ..] => until(1, &mut |byte| !continues_name(byte)),
        _ => 1,
    }
}

fn continues_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$')
}
