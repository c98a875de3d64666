//! Input past each stated limit is refused by name, under a cap of 2 GB on memory.

use std::process::Command;

use crate::support::{Outcome, RED_OPT, run};

fn capped(arguments: &[&str], input: impl AsRef<[u8]>) -> Outcome {
    let script = "ulimit -v 2000000 && exec \"$@\"";
    run(Command::new("sh").args(["-c", script, "sh", RED_OPT, "--tt-to-linalg"]).args(arguments), input)
}

fn nested(depth: usize) -> String {
    let (open, close) = ("scf.if %c {\n".repeat(depth), "}\n".repeat(depth));
    format!("tt.func @k(%p: !tt.ptr<i1>, %c: i1) {{\n{open}tt.store %p, %c : !tt.ptr<i1>\n{close}tt.return\n}}")
}

/// Functions that each call the next one `times` times.
fn calls(depth: usize, times: usize) -> String {
    let function = |level: usize| {
        let calls = format!("tt.call @f{}() : () -> ()\n", level + 1).repeat(if level < depth { times } else { 0 });
        format!("tt.func {} @f{level}() {{\n{calls}tt.return\n}}\n", if level == 0 { "public" } else { "private" })
    };
    (0..=depth).map(function).collect()
}

#[test]
fn file_size() {
    capped(&["/dev/zero"], "").assert_fails(1, "file size limit of 32 MiB");
}

#[test]
fn nesting() {
    assert_eq!(capped(&[], nested(1000)).text().matches("memref.store").count(), 1);
    let message = "nesting limit of 1024";
    capped(&[], nested(100_000)).assert_fails(1, &format!("<stdin>:1025:11: error: the text is past the {message}"));
    capped(&[], format!("!t = {}", "tuple<".repeat(100_000))).assert_fails(1, message);
    capped(&[], format!("#m = affine_map<(i) -> ({}i)>", "- ".repeat(100_000))).assert_fails(1, message);
    capped(&[], calls(5000, 1)).assert_fails(1, message);
    let aliases: String = (1..5000).map(|level| format!("#a{level} =\n[#a{}]\n", level - 1)).collect();
    capped(&[], format!("#a0 = 0\n{aliases}")).assert_fails(1, message);
}

#[test]
fn brackets_in_strings_and_comments_do_not_nest() {
    let brackets = "(".repeat(2000);
    let text = format!("// {brackets}\ntt.func @k(%c: i1) {{\ntt.assert %c, \"\\\"{brackets}\" : i1\ntt.return\n}}");
    assert!(capped(&[], text).text().contains(&brackets));
}

#[test]
fn aliases_that_double() {
    let aliases: String = (1..60).map(|level| format!("!t{level} = tuple<!t{0}, !t{0}>\n", level - 1)).collect();
    capped(&[], format!("!t0 = i1\n{aliases}")).assert_fails(1, "expands past the file size limit");
}

#[test]
fn calls_that_double() {
    capped(&[], calls(60, 2)).assert_fails(1, "limit of 1000000 operations");
}

#[test]
fn tile_size_and_rank() {
    let splat =
        |shape: &str| format!("tt.func @k(%x: f32) {{\n%0 = tt.splat %x : f32 -> tensor<{shape}f32>\ntt.return\n}}");
    capped(&[], splat("1024x1024x")).text();
    capped(&[], splat("2048x1024x"))
        .assert_fails(1, ":2:6: error: a tile of shape 2048x1024 is past the tile size limit");
    capped(&[], splat("4294967296x4294967296x")).assert_fails(1, "tile size limit of 1048576 elements");
    capped(&[], splat(&"1x".repeat(33))).assert_fails(1, "rank limit of 32");
}

/// The first line does not parse, so a refusal by name came before the parser ran.
#[test]
fn a_large_file_is_counted_before_parsing() {
    let large = |text: &str| capped(&[], format!("?{}\n{text}", " ".repeat(1 << 20)));
    large("tensor<2097152xf32>").assert_fails(1, ":2:1: error: a tile of shape 2097152 is past");
    large(&calls(60, 2)).assert_fails(1, "with calls inlined, this is past the limit");
    large(&calls(600, 1)).assert_fails(1, "nesting limit of 1024");
    let generic = |level: usize| {
        let calls = format!("\"tt.call\"() <{{callee = @f{}}}> : () -> ()\n", level + 1).repeat(2);
        format!("\"tt.func\"() <{{sym_name = \"f{level}\"}}> ({{\n{calls}}}) : () -> ()\n")
    };
    large(&(0..60).map(generic).collect::<String>()).assert_fails(1, "with calls inlined, this is past the limit");
    large(&calls(500, 1)).assert_fails(1, "<stdin>:1:1: error");
    for op in ["%a.b=tt.x{tt.y=1}loc(\"a.py\")\n", "\"tt.x\"() : () -> !tt.y\n"] {
        let ops = |count: usize| format!("?\n{}", op.repeat(count));
        capped(&[], ops(1_000_000)).assert_fails(1, "<stdin>:1:1: error");
        capped(&[], ops(1_000_001)).assert_fails(1, "the file is past the limit of 1000000 operations");
    }
}

#[test]
fn result_number() {
    capped(&[], "%1 = arith.negf %0#2147483647 : f32")
        .assert_fails(1, ":1:19: error: this result number is past the limit");
}
