//! A snapshot of the linalg of each `.ttir` under test/golden, kept beside it. build.rs lists the tests.

use std::path::Path;

use crate::support::{llvm_tool, red_opt};

include!(concat!(env!("OUT_DIR"), "/golden.rs"));

fn check(input: &str) {
    let linalg = red_opt(&[input, "--tt-to-linalg"], "").text();
    pretty_assertions::assert_eq!(llvm_tool("mlir-opt", &[], &linalg).text(), linalg, "stock mlir-opt reads it back");
    assert!(!linalg.contains("unrealized_conversion_cast"));

    let input = Path::new(env!("CARGO_MANIFEST_DIR")).join(input);
    let name = input.file_stem().unwrap().to_str().unwrap();
    insta::with_settings!(
        { snapshot_path => input.parent().unwrap(), prepend_module_to_snapshot => false, omit_expression => true },
        { insta::assert_snapshot!(name, linalg) }
    );
}
