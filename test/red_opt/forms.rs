//! The better forms are used where they can be proved, and only there. `test/executed` checks these kernels' answers.

use crate::support::red_opt;

fn linalg(case: &str) -> String {
    red_opt(&[&format!("test/executed/{case}.ttir"), "--tt-to-linalg"], "").text()
}

#[test]
fn strided_accesses_leave_no_address_or_mask_tensors() {
    for case in [
        "rule_6_masked_lanes/boxes",
        "rule_6_masked_lanes/lower_bounds",
        "addressing/strides",
        "addressing/multiple_of",
        "blocks/edges",
    ] {
        let linalg = linalg(case);
        assert!(linalg.contains("memref.copy") && !linalg.contains("linalg.generic"), "{linalg}");
    }
}

#[test]
fn a_mask_that_may_wrap_is_not_a_size() {
    assert_eq!(linalg("rule_6_masked_lanes/index_wraps").matches("memref.load").count(), 1);
}

#[test]
fn evenly_stepped_tensors_are_carried_as_scalars() {
    let linalg = linalg("addressing/nested_steps");
    let regions: Vec<_> = linalg.lines().filter(|line| line.contains("= scf.")).collect();
    assert_eq!(regions.len(), 4, "{linalg}");
    assert!(regions.iter().all(|line| !line.contains("tensor<")) && !linalg.contains("memref.load"), "{linalg}");
}

#[test]
fn an_unknown_extern_is_declared_once() {
    let call = r#"tt.extern_elementwise %x {libname = "", libpath = "", pure = false, symbol = "mine"} : (f32) -> f32"#;
    let kernel = |name| format!("tt.func public @{name}(%x: f32) {{\n%0 = {call}\ntt.return\n}}\n");
    let linalg = red_opt(&["--tt-to-linalg"], kernel("one") + &kernel("two")).text();
    assert_eq!(linalg.matches("func.func private @mine(f32) -> f32").count(), 1, "{linalg}");
    assert_eq!(linalg.matches("call @mine").count(), 2, "{linalg}");
}
