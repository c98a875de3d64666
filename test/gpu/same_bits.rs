//! `--deterministic` gives the CPU's bits on every chip and at every warp count.

use crate::kernel::Kernel;
use crate::launch::{Argument, launch, noise};
use half::{bf16, f16};
use std::path::PathBuf;

const CHIPS: [&str; 6] = ["gfx908", "gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"];

/// Numbers of many sizes, so that their sum depends on its order.
fn random(kind: &'static str, count: usize) -> Argument {
    let values =
        noise(count as u64, count).into_iter().map(|bits| (bits >> 8) as f32 / (1 << (18 + (bits & 7))) as f32);
    let bytes = values.flat_map(|value| match kind {
        "f2" => f16::from_f32(value).to_le_bytes().to_vec(),
        "u2" => bf16::from_f32(value).to_le_bytes().to_vec(),
        _ => value.to_le_bytes().to_vec(),
    });
    Argument::Buffer(kind, bytes.collect())
}

fn output(kind: &'static str, count: usize) -> Argument {
    Argument::Buffer(kind, vec![0; count * kind[1..].parse::<usize>().unwrap()])
}

fn saved(kernel: &Kernel) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::with_suffix(".ttir").unwrap();
    std::fs::write(&file, kernel.text()).unwrap();
    file
}

/// The last of `buffers` is the output.
fn agree<const N: usize>(kernel: &str, buffers: [Argument; N], scalars: &[&str]) {
    let file = PathBuf::from(format!("bench/kernels/{kernel}.ttir"));
    let arguments: Vec<_> =
        buffers.into_iter().chain(scalars.iter().map(|&text| Argument::Scalar(text.to_owned()))).collect();
    let run = |target, warps| {
        launch(&file, target, &["--grid", "2", "--deterministic", "--num-warps", warps], &arguments, N - 1)
    };
    let expected = run("cpu", "4");
    assert!(expected.iter().any(|&byte| byte != 0));
    for (chip, warps) in CHIPS.into_iter().flat_map(|chip| ["1", "4", "16"].map(|warps| (chip, warps))) {
        assert!(run(chip, warps) == expected, "{kernel} on {chip} with {warps} warps");
    }
}

#[test]
fn sums() {
    agree("row_sum", [random("f2", 8000), output("f4", 2)], &["4000"]);
    agree("col_sum", [random("f4", 1104 * 64), output("f4", 64)], &["1104", "64"]);
    agree("short_row_sum", [random("f4", 112 * 32), output("f4", 112)], &["112"]);
}

#[test]
fn norms() {
    agree("rms_norm", [random("u2", 16000), random("u2", 8000), output("u2", 16000)], &["8000", "1e-6"]);
    let [weights, biases] = [9008, 9024].map(|count| random("f2", count));
    agree("layer_norm_welford", [random("f2", 18016), weights, biases, output("f2", 18016)], &["9008", "1e-5"]);
}

#[test]
fn a_uniform_value_is_narrowed() {
    let mut kernel = Kernel::default();
    kernel.line(
        "%half = arith.sitofp %n : i32 to f16
         %floor = math.floor %half : f16
         %bits = arith.bitcast %floor : f16 to i16
         %word = arith.extui %bits : i16 to i32
         tt.store %out, %word : !tt.ptr<i32>",
    );
    let file = saved(&kernel);
    let arguments = [output("i4", 1), output("i4", 1), output("i4", 1), Argument::Scalar("3".to_owned())];
    for chip in CHIPS {
        assert_eq!(launch(file.path(), chip, &["--grid", "1", "--deterministic"], &arguments, 2), [0, 0x42, 0, 0]);
    }
}

#[test]
fn an_extreme_of_a_known_number_ignores_nan_and_orders_zeros() {
    let mut kernel = Kernel::default();
    kernel.line(
        "%zero = arith.constant 0.0 : f32
         %one = arith.constant 1 : i32
         %number = arith.sitofp %n : i32 to f32
         %nan = arith.divf %number, %number : f32
         %minus_zero = arith.negf %number : f32
         %kept = arith.maxnumf %number, %nan : f32
         %lower = arith.minnumf %kept, %minus_zero : f32
         %higher = arith.maxnumf %lower, %zero : f32
         %lower_bits = arith.bitcast %lower : f32 to i32
         %higher_bits = arith.bitcast %higher : f32 to i32
         %kept_bits = arith.bitcast %kept : f32 to i32
         %second = tt.addptr %out, %one : !tt.ptr<i32>, i32
         %third = tt.addptr %second, %one : !tt.ptr<i32>, i32
         tt.store %out, %kept_bits : !tt.ptr<i32>
         tt.store %second, %lower_bits : !tt.ptr<i32>
         tt.store %third, %higher_bits : !tt.ptr<i32>",
    );
    let file = saved(&kernel);
    let arguments = [output("i4", 1), output("i4", 1), output("i4", 3), Argument::Scalar("0".to_owned())];
    let expected = [0.0, -0.0, 0.0].map(f32::to_le_bytes).concat();
    for target in CHIPS.into_iter().chain(["cpu"]) {
        assert_eq!(
            launch(file.path(), target, &["--grid", "1", "--deterministic"], &arguments, 2),
            expected,
            "{target}"
        );
    }
}

/// The clamp gives -0, whose product with -3 is +0.
#[test]
fn a_clamp_between_zeros_orders_them() {
    let mut kernel = Kernel::default();
    kernel.line(
        "%plus = arith.constant 0.0 : f16
         %minus = arith.constant -0.0 : f16
         %number = arith.sitofp %n : i32 to f16
         %raised = arith.maxnumf %number, %plus : f16
         %lowered = arith.minnumf %raised, %minus : f16
         %other = arith.minnumf %number, %minus : f16
         %product = arith.mulf %lowered, %other : f16
         %bits = arith.bitcast %product : f16 to i16
         %word = arith.extui %bits : i16 to i32
         tt.store %out, %word : !tt.ptr<i32>",
    );
    let file = saved(&kernel);
    let unwritten = Argument::Buffer("i4", vec![0xff; 4]);
    let arguments = [output("i4", 1), output("i4", 1), unwritten, Argument::Scalar("-3".to_owned())];
    for chip in CHIPS {
        assert_eq!(launch(file.path(), chip, &["--grid", "1", "--deterministic"], &arguments, 2), [0; 4]);
    }
}

/// Only some waves use what the first trip read, which tempts LLVM to move those reads behind the next barrier.
#[test]
fn a_second_trip_through_lds_waits_for_the_readers_of_the_first() {
    let (mut kernel, shape) = (Kernel::default(), [16, 64, 2]);
    let ones = kernel.op(&shape, "arith.constant dense<1> : tensor<16x64x2xi32>");
    let reduced = kernel.reduce(&ones, 1, "ori");
    kernel.store("%out", &reduced);
    let file = saved(&kernel);
    let arguments = [output("i4", 1), output("i4", 1), output("i4", 32), Argument::Scalar("0".to_owned())];
    for warps in ["4", "8"] {
        let flags = ["--grid", "1", "--deterministic", "--num-warps", warps];
        assert_eq!(launch(file.path(), "gfx1100", &flags, &arguments, 2), [1, 0, 0, 0].repeat(32));
    }
}

#[test]
fn argmax_and_scan() {
    agree("row_argmax", [random("u2", 10016), output("i8", 2)], &["5008"]);
    agree("row_cumsum", [random("f4", 8000), output("f4", 8000)], &["4000"]);
}
