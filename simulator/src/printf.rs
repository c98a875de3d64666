//! Formats a device `printf` message: the format, then each argument. Numbers take 8 bytes, and strings end with a NUL
//! and are padded to 8. As in HIP, the C library formats each conversion.

use std::ffi::{CString, c_char, c_int};

/// The longest text of one conversion, and so its largest width or precision.
const CONVERSION_LIMIT: usize = 4096;

unsafe extern "C" {
    fn snprintf(text: *mut c_char, size: usize, format: *const c_char, ...) -> c_int;
}

struct Message<'a>(&'a [u8]);

impl<'a> Message<'a> {
    fn string(&mut self) -> &'a [u8] {
        let text = self.0.split(|&byte| byte == 0).next().unwrap_or_default();
        self.0 = self.0.get((text.len() + 1).next_multiple_of(8)..).unwrap_or_default();
        text
    }

    fn number(&mut self) -> Option<u64> {
        let (bytes, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(u64::from_le_bytes(*bytes))
    }
}

pub fn format(message: &[u8]) -> Vec<u8> {
    let mut message = Message(message);
    let (mut rest, mut text) = (message.string(), Vec::new());
    while let Some((&byte, after)) = rest.split_first() {
        let converted = if byte == b'%' { convert(after, &mut message) } else { None };
        let (piece, length) = converted.unwrap_or((vec![byte], 0));
        text.extend(piece);
        rest = &after[length..];
    }
    text
}

/// The text of the conversion that `format` starts with, after its `%`, and that conversion's length.
fn convert(format: &[u8], message: &mut Message<'_>) -> Option<(Vec<u8>, usize)> {
    let span = |from: usize, set: &[u8]| from + format[from..].iter().take_while(|byte| set.contains(byte)).count();
    let mut specification = String::from("%");
    let mut position = span(0, b"-+ #0");
    specification += str::from_utf8(&format[..position]).ok()?;
    for prefix in ["", "."] {
        if !format[position..].starts_with(prefix.as_bytes()) {
            continue;
        }
        let start = position + prefix.len();
        position = if format.get(start) == Some(&b'*') { start + 1 } else { span(start, b"0123456789") };
        let number = match &format[start..position] {
            b"" => String::new(),
            b"*" => (message.number()? as i32).clamp(0, CONVERSION_LIMIT as i32).to_string(),
            digits => str::from_utf8(digits).ok()?.parse::<usize>().ok()?.min(CONVERSION_LIMIT).to_string(),
        };
        specification += &format!("{prefix}{number}");
    }
    let end = span(position, b"hljzt");
    let bits = match &format[position..end] {
        b"hh" => 8,
        b"h" => 16,
        b"" => 32,
        _ => 64,
    };
    let letter = char::from(*format.get(end)?);
    let length = if "diouxX".contains(letter) { "ll" } else { "" };
    let specification = CString::new(format!("{specification}{length}{letter}")).ok()?;
    let mut text = vec![0u8; CONVERSION_LIMIT + 1];
    macro_rules! print {
        ($value:expr) => {{
            let value = $value;
            // SAFETY: the format was rebuilt above as one conversion, and each arm below passes that conversion's type.
            unsafe { snprintf(text.as_mut_ptr().cast(), text.len(), specification.as_ptr(), value) }
        }};
    }
    let written = match letter {
        '%' => return Some((vec![b'%'], end + 1)),
        's' if end == 0 => return Some((message.string().into(), 1)),
        's' => {
            let string = CString::new(message.string()).ok()?;
            print!(string.as_ptr())
        }
        'd' | 'i' => print!(crate::registers::sign_extend(message.number()?, bits) as i64),
        'o' | 'u' | 'x' | 'X' => print!(message.number()? & crate::registers::low_bits(bits)),
        'c' => print!(message.number()? as c_int),
        'p' => print!(std::ptr::without_provenance::<u8>(message.number()? as usize)),
        'f' | 'F' | 'e' | 'E' | 'g' | 'G' | 'a' | 'A' => print!(f64::from_bits(message.number()?)),
        _ => return None,
    };
    text.truncate(usize::try_from(written).ok()?.min(CONVERSION_LIMIT));
    Some((text, end + 1))
}

#[cfg(test)]
mod tests {
    fn printed(format: &str, arguments: &[u64]) -> String {
        let mut message = format.as_bytes().to_vec();
        message.resize((format.len() + 1).next_multiple_of(8), 0);
        message.extend(arguments.iter().flat_map(|argument| argument.to_le_bytes()));
        String::from_utf8(super::format(&message)).unwrap()
    }

    #[test]
    fn conversions_follow_c() {
        let arguments = [0xffff_ffff, u64::MAX, 255, 1.5f64.to_bits(), u64::from_le_bytes(*b"50%d\0\0\0\0"), 3, 7];
        assert_eq!(printed("%d %llu %#06x %.2f%% %s|%*u", &arguments), "-1 18446744073709551615 0x00ff 1.50% 50%d|  7");
    }

    #[test]
    fn what_is_no_conversion_stays_text() {
        assert_eq!(printed("%n %1$s %d %", &[]), "%n %1$s %d %");
    }
}
