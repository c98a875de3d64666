use pretty_assertions::assert_eq;
use red_opt::melior::Context;
use red_opt::melior::ir::Module;
use red_opt::melior::pass::PassManager;
use red_opt::{Accumulate, ErrorKind, Options};

use crate::support::{SUM, files_in, read, red_opt};

const HALF_SUM: &str = "test/golden/founding/004-f16-sum-then-divide.ttir";

#[test]
fn the_pass_runs_in_a_callers_pipeline() {
    let mut results = Vec::new();
    for (accumulate, flag) in
        [(Accumulate::F32, "--tt-to-linalg"), (Accumulate::Native, "--tt-to-linalg=accumulate=native")]
    {
        let context = Context::new();
        red_opt::register(&context);
        let mut module = Module::parse(&context, &read(HALF_SUM)).unwrap();
        let manager = PassManager::new(&context);
        manager.add_pass(red_opt::tt_to_linalg_pass(accumulate));
        manager.run(&mut module).unwrap();
        let linalg = module.as_operation().to_string();
        assert_eq!(linalg.trim(), red_opt(&[HALF_SUM, flag], "").text().trim());
        assert_eq!(linalg, red_opt::to_linalg("sum", read(HALF_SUM), accumulate).unwrap());
        results.push(linalg);
    }
    assert_ne!(results[0], results[1]);
}

#[test]
fn threads_compile_at_once_to_the_bytes_that_the_tool_writes() {
    std::thread::scope(|scope| {
        for file in files_in("test/golden/founding", ".ttir") {
            scope.spawn(move || {
                let expected = red_opt(&[&file, "--target", "gfx90a", "--emit", "hsaco"], "").bytes;
                for _ in 0..3 {
                    let compiled = red_opt::compile(&file, read(&file), &Options::new("gfx90a")).unwrap();
                    assert!(compiled.code_object == expected, "{file}");
                }
            });
        }
    });
}

#[test]
fn errors_are_typed_and_located() {
    let huge =
        "tt.func @k(%x: f32) {\n  %0 = tt.splat %x : f32 -> tensor<4194304xf32> loc(\"k.py\":9:2)\n  tt.return\n}";
    let error = red_opt::compile("k.ttir", huge, &Options::new("gfx942")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert_eq!(error.origin().input.as_ref().unwrap().to_string(), "k.ttir:2:8");
    assert_eq!(error.origin().python.as_ref().unwrap().to_string(), "k.py:9:2");

    let mut three_warps = Options::new("gfx942");
    three_warps.num_warps = Some(3);
    for options in [Options::new("gfx999"), Options::new("cpu"), three_warps] {
        assert_eq!(red_opt::compile("k.ttir", read(SUM), &options).unwrap_err().kind(), ErrorKind::Invalid);
    }
}

#[test]
fn a_source_may_have_an_empty_name() {
    let error = red_opt::to_linalg("", "tt.return", Accumulate::F32).unwrap_err();
    assert_eq!(error.to_string(), ":1:1: error: 'tt.return' op expects parent op 'tt.func'");
}
