//! Tiles from one element to 65,536, smaller and larger than the workgroup, its registers and its LDS.

use crate::kernel::{Kernel, Tile, type_of};
use crate::launch::{Argument, check, launch, noise};

const SHAPES: [[usize; 2]; 6] = [[1, 1], [2, 8], [16, 128], [512, 4], [2, 32768], [256, 256]];
const WARPS: [u32; 3] = [1, 4, 32];

/// The row-major indices of each line along `axis`.
fn lines([rows, columns]: [usize; 2], axis: usize) -> Vec<Vec<usize>> {
    match axis {
        0 => (0..columns).map(|column| (0..rows).map(|row| row * columns + column).collect()).collect(),
        _ => (0..rows).map(|row| (0..columns).map(|column| row * columns + column).collect()).collect(),
    }
}

#[test]
fn a_sum_along_either_axis_is_broadcast_back() {
    for (shape, axis) in SHAPES.into_iter().flat_map(|shape| [(shape, 0), (shape, 1)]) {
        let mut kernel = Kernel::default();
        let tile = kernel.load("%a", &shape);
        let (sums, mut kept) = (kernel.reduce(&tile, axis, "addi"), shape);
        kept[axis] = 1;
        let types = format!("{} -> {}", sums.ty(), type_of(&kept, "i32"));
        let sums = kernel.op(&kept, &format!("tt.expand_dims {} {{axis = {axis} : i32}} : {types}", sums.name));
        let sums = kernel.op(&shape, &format!("tt.broadcast {} : {} -> {}", sums.name, sums.ty(), tile.ty()));
        let mixed = kernel.op(&shape, &format!("arith.xori {}, {} : {}", tile.name, sums.name, tile.ty()));
        kernel.store("%out", &mixed);
        let a = noise(1, shape[0] * shape[1]);
        let mut expected = a.clone();
        for line in lines(shape, axis) {
            let sum = line.iter().fold(0_i32, |sum, &at| sum.wrapping_add(a[at]));
            line.into_iter().for_each(|at| expected[at] ^= sum);
        }
        check(&kernel, &WARPS, [&a, &[]], 0, &expected);
    }
}

#[test]
fn a_scan_that_does_not_commute_keeps_its_order_along_either_axis() {
    for (number, shape) in SHAPES.into_iter().enumerate() {
        for axis in 0..2 {
            let (mut kernel, reverse) = (Kernel::default(), (number + axis) % 2 == 1);
            let (a, b) = (kernel.load("%a", &shape), kernel.load("%b", &shape));
            kernel.line(&format!(
                "%scan:2 = \"tt.scan\"({}, {}) <{{axis = {axis} : i32, reverse = {reverse}}}> ({{
                 ^bb0(%p: i32, %q: i32, %r: i32, %s: i32):
                   %scale = arith.muli %p, %r : i32
                   %scaled = arith.muli %q, %r : i32
                   %shift = arith.addi %scaled, %s : i32
                   tt.scan.return %scale, %shift : i32, i32
                 }}) : ({2}, {2}) -> ({2}, {2})",
                a.name,
                b.name,
                a.ty()
            ));
            kernel.store("%out", &Tile { name: "%scan#1".to_owned(), ..a });
            let (a, b): (Vec<_>, _) =
                (noise(2, shape[0] * shape[1]).iter().map(|value| value | 1).collect(), noise(3, shape[0] * shape[1]));
            let mut expected = b.clone();
            for mut line in lines(shape, axis) {
                if reverse {
                    line.reverse();
                }
                line.windows(2)
                    .for_each(|at| expected[at[1]] = expected[at[0]].wrapping_mul(a[at[1]]).wrapping_add(b[at[1]]));
            }
            check(&kernel, &WARPS, [&a, &b], 0, &expected);
        }
    }
}

#[test]
fn a_transpose_in_place_reads_all_before_it_writes() {
    for shape @ [rows, columns] in SHAPES {
        let mut kernel = Kernel::default();
        let tile = kernel.load("%a", &shape);
        kernel.store("%out", &tile);
        let tile = kernel.load("%out", &shape);
        let types = format!("{} -> {}", tile.ty(), type_of(&[columns, rows], "i32"));
        let turned =
            kernel.op(&[columns, rows], &format!("tt.trans {} {{order = array<i32: 1, 0>}} : {types}", tile.name));
        kernel.store("%out", &turned);
        let a = noise(4, rows * columns);
        check(&kernel, &WARPS, [&a, &[]], 0, &lines(shape, 0).concat().iter().map(|&at| a[at]).collect::<Vec<_>>());
    }
}

#[test]
fn a_gather_reads_a_source_larger_than_the_lds() {
    let (mut kernel, count) = (Kernel::default(), 32768);
    let (source, indices) = (kernel.load("%a", &[count]), kernel.load("%b", &[2048]));
    let types = format!("({}, {1}) -> {1}", source.ty(), indices.ty());
    let picked =
        kernel.op(&[2048], &format!("tt.gather {}[{}] {{axis = 0 : i32}} : {types}", source.name, indices.name));
    kernel.store("%out", &picked);
    let (a, b): (_, Vec<_>) =
        (noise(5, count), noise(6, 2048).iter().map(|value| value.rem_euclid(count as i32)).collect());
    check(&kernel, &WARPS, [&a, &b], 0, &b.iter().map(|&at| a[at as usize]).collect::<Vec<_>>());
}

#[test]
fn a_dot_takes_operands_larger_than_the_lds() {
    let (mut kernel, [rows, depth, columns]) = (Kernel::default(), [32, 512, 16]);
    let [a, b] = [("%a", [rows, depth]), ("%b", [depth, columns])].map(|(buffer, shape)| {
        let tile = kernel.load(buffer, &shape);
        let ty = type_of(&shape, "f32");
        (kernel.op(&shape, &format!("arith.sitofp {} : {} to {ty}", tile.name, tile.ty())).name, ty)
    });
    let (shape, ty) = ([rows, columns], type_of(&[rows, columns], "f32"));
    let zeros = kernel.op(&shape, &format!("arith.constant dense<0.0> : {ty}"));
    let product = kernel.op(&shape, &format!("tt.dot {}, {}, {} : {} * {} -> {ty}", a.0, b.0, zeros.name, a.1, b.1));
    let product = kernel.op(&shape, &format!("arith.fptosi {} : {ty} to {}", product.name, type_of(&shape, "i32")));
    kernel.store("%out", &product);
    let [a, b] =
        [rows * depth, depth * columns].map(|count| noise(7, count).iter().map(|value| value % 9).collect::<Vec<_>>());
    let entry = |at: usize| (0..depth).map(|k| a[at / columns * depth + k] * b[k * columns + at % columns]).sum();
    check(&kernel, &WARPS, [&a, &b], 0, &(0..rows * columns).map(entry).collect::<Vec<_>>());
}

#[test]
fn program_id_y_is_right_in_a_grid_whose_z_the_kernel_ignores() {
    let mut kernel = Kernel::default();
    kernel.line(
        "%y = tt.get_program_id y : i32\n%old = tt.atomic_rmw add, relaxed, gpu, %out, %y : (!tt.ptr<i32>, i32) -> i32",
    );
    let file = tempfile::NamedTempFile::with_suffix(".ttir").unwrap();
    std::fs::write(&file, kernel.text()).unwrap();
    let zero = || Argument::Buffer("i4", vec![0; 4]);
    let arguments = [zero(), zero(), zero(), Argument::Scalar("0".to_owned())];
    assert_eq!(launch(file.path(), "gfx1201", &["--grid", "1,3,2"], &arguments, 2), 6_i32.to_le_bytes());
}

#[test]
fn an_atomic_adds_a_value_once_however_many_threads_hold_it() {
    let mut kernel = Kernel::default();
    let tile = kernel.load("%a", &[16]);
    let sum = kernel.reduce(&tile, 0, "addi");
    kernel.line(&format!("%old = tt.atomic_rmw add, acq_rel, gpu, %out, {} : (!tt.ptr<i32>, i32) -> i32", sum.name));
    check(&kernel, &WARPS, [&[3; 16], &[]], 0, &[47]);
}
