//! Files that an earlier format wrote must keep working. `test/stored/N` holds those of format N, and never changes.

use crate::launch::{Argument, launch};

#[test]
fn stored_linalg_and_code_objects_still_run() {
    let bytes = |values: &[f32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<_>>();
    let buffers = [&[1.0, 2.0, 3.0, 4.0, 5.0, 6.0][..], &[0.0; 2]].map(|values| Argument::Buffer("f4", bytes(values)));
    let arguments: Vec<_> = buffers.into_iter().chain([Argument::Scalar("3".to_owned())]).collect();
    for format in std::fs::read_dir("test/stored").unwrap().map(|entry| entry.unwrap().path()) {
        for (file, target) in [("row_sum.mlir", "cpu"), ("row_sum.mlir", "gfx1100"), ("row_sum.hsaco", "gfx942")] {
            let sums = launch(&format.join(file), target, &["--grid", "2"], &arguments, 1);
            assert_eq!(sums, bytes(&[6.0, 15.0]), "{file} of {}", format.display());
        }
    }
}
