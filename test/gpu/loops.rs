//! Loops that accumulate, which are regrouped with their reductions.

use crate::code::compiled;
use crate::kernel::{Kernel, Tile, type_of};
use crate::launch::{check, noise};

/// Carries a tile of `shape` from `%b` through `%n` trips, each of which has its own part of `%a` as a tile of `tile`.
fn looped(
    kernel: &mut Kernel,
    shape: &[usize],
    tile: [usize; 2],
    trip: impl FnOnce(&mut Kernel, Tile, Tile) -> Tile,
) -> Tile {
    let (start, ty) = (kernel.load("%b", shape), type_of(shape, "i32"));
    kernel.line(&format!(
        "%zero = arith.constant 0 : i32\n%one = arith.constant 1 : i32\n%size = arith.constant {} : i32",
        tile[0] * tile[1]
    ));
    let total = kernel.op(
        shape,
        &format!("scf.for %i = %zero to %n step %one iter_args(%total = {}) -> ({ty}) : i32 {{", start.name),
    );
    kernel.line("%offset = arith.muli %i, %size : i32\n%part = tt.addptr %a, %offset : !tt.ptr<i32>, i32");
    let loaded = kernel.load("%part", &tile);
    let next = trip(kernel, Tile { name: "%total".to_owned(), ..start }, loaded);
    kernel.line(&format!("scf.yield {} : {ty}\n}}", next.name));
    total
}

fn summing_rows(shape: [usize; 2], op: &str) -> Kernel {
    let mut kernel = Kernel::default();
    let total = looped(&mut kernel, &shape[..1], shape, |kernel, total, loaded| {
        let reduced = kernel.reduce(&loaded, 1, op);
        kernel.op(&total.shape, &format!("arith.{op} {}, {} : {}", reduced.name, total.name, total.ty()))
    });
    kernel.store("%out", &total);
    kernel
}

#[test]
fn rule_9_a_loop_of_reductions_gives_the_same_total_with_any_number_of_trips() {
    type Combine = fn(i32, i32) -> i32;
    let ops: [(&str, Combine); 3] =
        [("addi", i32::wrapping_add), ("maxsi", i32::max), ("minui", |a, b| (a as u32).min(b as u32) as i32)];
    for ((op, combine), trips) in ops.into_iter().flat_map(|op| [(op, 0), (op, 3)]) {
        let (a, b) = (noise(1, trips * 2 * 4096), noise(2, 2));
        let mut expected = b.clone();
        a.iter().enumerate().for_each(|(at, &value)| expected[at / 4096 % 2] = combine(expected[at / 4096 % 2], value));
        check(&summing_rows([2, 4096], op), &[1, 8], [&a, &b], trips, &expected);
    }
}

#[test]
fn rule_9_waves_meet_once_after_a_loop_of_reductions_unless_the_order_is_fixed() {
    let barriers = |flags: &[&str]| {
        let flags = [&["--target", "sm_90", "--num-warps", "8", "--emit", "ptx"], flags].concat();
        compiled(&summing_rows([1, 4096], "addi").text(), &flags).matches("bar.sync").count()
    };
    assert!(barriers(&[]) < barriers(&["--deterministic"]));
}

#[test]
fn rule_9_a_masked_accumulator_is_reduced_with_its_start() {
    for axis in 0..2 {
        let (mut kernel, shape) = (Kernel::default(), [64, 128]);
        let total = looped(&mut kernel, &shape, shape, |kernel, total, loaded| {
            let (ty, zeros) = (total.ty(), kernel.op(&shape, &format!("arith.constant dense<0> : {}", total.ty())));
            let mask = kernel.op(&shape, &format!("arith.cmpi sgt, {}, {} : {ty}", loaded.name, zeros.name));
            let sum = kernel.op(&shape, &format!("arith.addi {}, {} : {ty}", total.name, loaded.name));
            kernel.op(
                &shape,
                &format!("arith.select {}, {}, {} : {}, {ty}", mask.name, sum.name, total.name, type_of(&shape, "i1")),
            )
        });
        let sums = kernel.reduce(&total, axis, "addi");
        kernel.store("%out", &sums);
        let (a, b) = (noise(3, 2 * 8192), noise(4, 8192));
        let mut expected = vec![0_i32; shape[1 - axis]];
        for (at, value) in a.iter().map(|&value| value.max(0)).chain(b.iter().copied()).enumerate() {
            let place = if axis == 0 { at % 128 } else { at / 128 % 64 };
            expected[place] = expected[place].wrapping_add(value);
        }
        check(&kernel, &[1, 4], [&a, &b], 2, &expected);
    }
}
