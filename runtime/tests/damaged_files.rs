//! No damaged `.npy` file or launch info may cause a panic, or be read as something inconsistent.

use red_runtime::LaunchInfo;
use red_runtime::npy::Array;

const ROUNDS: usize = 50_000;

/// Pieces that a parser gives meaning to, which random bytes would seldom spell.
const TOKENS: [&str; 16] = [
    "0",
    "-1",
    "1e999",
    "4294967295",
    "18446744073709551615",
    ",",
    "(",
    ")",
    "[[[[",
    "{",
    "\"",
    "'",
    "*",
    "é",
    "null",
    "0, 4294967296, 4294967296, ",
];

fn damaged(random: &mut fastrand::Rng, original: &[u8]) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(..4));
        let replacement = match random.u8(..8) {
            0 => {
                bytes.truncate(end);
                continue;
            }
            1 => Vec::new(),
            2 => bytes[start..end].repeat(random.usize(2..200)),
            3 | 4 => (start..end).map(|_| random.u8(..)).collect(),
            _ => TOKENS[random.usize(..TOKENS.len())].into(),
        };
        bytes.splice(start..end, replacement);
    }
    bytes
}

#[test]
fn npy_files() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut accepted = 0;
    for round in 0..ROUNDS {
        let header: &[u8] = match round % 3 {
            0 => b"{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n",
            1 => b"{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3, 2), }\n",
            _ => b"{'descr': '|b1', 'fortran_order': True, 'shape': (0, 7), }\n",
        };
        // Half of the files keep a true length before their header, so that the damage reaches its parser.
        let header = if round % 2 == 0 { damaged(&mut random, header) } else { header.to_vec() };
        let file = [&b"\x93NUMPY\x02\x00"[..], &(header.len() as u32).to_le_bytes(), &header, &[7; 24]].concat();
        let file = if round % 2 == 0 { file } else { damaged(&mut random, &file) };
        if let Ok(array) = Array::read(&file[..], file.len() as u64) {
            let mut written = Vec::new();
            array.write(&mut written).unwrap();
            let again = Array::read(&written[..], written.len() as u64).unwrap();
            assert_eq!((again.dtype, again.shape, &*again.data), (array.dtype, array.shape, &*array.data));
            accepted += 1;
        }
    }
    assert!((ROUNDS / 100..ROUNDS / 2).contains(&accepted), "{accepted} files were accepted");
}

#[test]
fn launch_info() {
    let original = br#"{"name": "k", "num_warps": 4, "warp_size": 64, "shared": 0, "num_ctas": 1,
        "target": {"backend": "hip", "arch": "gfx942", "warp_size": 64}, "signature": ["*fp32", "u8", "bf16"]}"#;
    let mut random = fastrand::Rng::with_seed(2);
    let mut accepted = 0;
    for _ in 0..ROUNDS {
        if let Ok(info) = LaunchInfo::parse(&damaged(&mut random, original)) {
            assert!((32..=1024).contains(&info.threads()) && info.signature().is_ok(), "{info:?}");
            accepted += 1;
        }
    }
    assert!((ROUNDS / 100..ROUNDS / 2).contains(&accepted), "{accepted} files were accepted");
}
