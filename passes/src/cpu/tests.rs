//! What only the CPU promises. Its answers on all else are checked by the executed cases and differential testing.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use super::*;
use crate::error::ErrorKind;
use crate::input::Source;
use crate::pipeline;

/// Line 7 of the kernel is the first of `body`, which has the tiles `%lanes`, `%xs` and `%outs` of `size` elements.
fn kernel(size: usize, body: &str) -> Result<Kernel> {
    let text = "tt.func public @kernel(%x: !tt.ptr<f32>, %out: !tt.ptr<f32>, %n: i32) {
        %lanes = tt.make_range {start = 0 : i32, end = SIZE : i32} : INTS
        %x0 = tt.splat %x : !tt.ptr<f32> -> POINTERS
        %xs = tt.addptr %x0, %lanes : POINTERS, INTS
        %out0 = tt.splat %out : !tt.ptr<f32> -> POINTERS
        %outs = tt.addptr %out0, %lanes : POINTERS, INTS
        BODY
        tt.return
    }";
    let text = text.replace("BODY", body).replace("POINTERS", "tensor<SIZEx!tt.ptr<f32>>");
    let text = text.replace("INTS", "tensor<SIZExi32>").replace("FLOATS", "tensor<SIZExf32>");
    let source = Source::new("kernel.ttir", text.replace("SIZE", &size.to_string()))?;
    pipeline::read_kernel(&source, &pipeline::Options::default())
}

fn build(size: usize, body: &str) -> Result<Compiled> {
    compile(&kernel(size, body)?, &Options::default())
}

fn buffer(elements: &mut [f32]) -> Argument {
    let range = elements.as_mut_ptr_range();
    Argument::buffer(range.start as u64, range.start as u64..range.end as u64)
}

fn run(compiled: &Compiled, x: Argument, out: Argument, n: i32) -> Result<()> {
    let arguments = [x, out, Argument::scalar(n as u32 as u64)];
    // SAFETY: the callers' buffers outlive this call.
    unsafe { compiled.launch(&arguments, [1; 3], RawAddresses::InArguments) }?.run(0..1)
}

fn counting(count: u16) -> Vec<f32> {
    (0..count).map(f32::from).collect()
}

fn assert_fault(outcome: Result<()>, line: u32, message: &str) {
    let error = outcome.unwrap_err();
    assert_eq!((error.origin().input.as_ref().unwrap().line, error.message()), (line, message));
}

const SHIFTED_COPY: &str = "%by = tt.splat %n : i32 -> INTS
    %from = tt.addptr %xs, %by : POINTERS, INTS
    %values = tt.load %from : POINTERS
    tt.store %outs, %values : POINTERS";

#[test]
fn an_access_out_of_bounds_names_its_argument_and_line() {
    let copy = build(64, SHIFTED_COPY).unwrap();
    let (mut x, mut out) = (counting(64), vec![-1.0; 64]);
    for (shift, element) in [(1, 64), (-1, -1), (1 << 30, 1 << 30)] {
        let message =
            format!("load out of bounds: element {element} of argument 0, which has 64 elements, in program (0, 0, 0)");
        assert_fault(run(&copy, buffer(&mut x), buffer(&mut out), shift), 9, &message);
    }
    let message = "store out of bounds: element 63 of argument 1, which has 63 elements, in program (0, 0, 0)";
    assert_fault(run(&copy, buffer(&mut x), buffer(&mut out[..63]), 0), 10, message);
    assert_eq!(out[63], -1.0);
}

#[test]
fn an_atomic_is_checked_too() {
    let add = "%one = arith.constant 1.0 : f32
        %at = tt.addptr %out, %n : !tt.ptr<f32>, i32
        %old = tt.atomic_rmw fadd, relaxed, gpu, %at, %one : (!tt.ptr<f32>, f32) -> f32";
    let message = "atomic out of bounds: element 2 of argument 1, which has 2 elements, in program (0, 0, 0)";
    assert_fault(run(&build(1, add).unwrap(), buffer(&mut []), buffer(&mut [0.0; 2]), 2), 9, message);
}

#[test]
fn a_view_may_reach_back_into_its_allocation() {
    let (mut x, mut out) = (counting(70), vec![0.0; 64]);
    let start = x.as_mut_ptr() as u64;
    let view = Argument::buffer(start + 24, start..start + 280);
    run(&build(64, SHIFTED_COPY).unwrap(), view, buffer(&mut out), -6).unwrap();
    assert_eq!(out, counting(64));
}

#[test]
fn a_tile_is_loaded_whole_before_a_store_that_overlaps_it() {
    let mut x = counting(257);
    let (all, rest) = (buffer(&mut x), buffer(&mut x[1..]));
    run(&build(256, SHIFTED_COPY).unwrap(), all, rest, 0).unwrap();
    assert_eq!(x[1..], counting(256));
}

#[test]
fn arguments_that_lie_apart_need_no_second_compile() {
    let (copy, mut out) = (build(256, SHIFTED_COPY).unwrap(), vec![0.0; 256]);
    run(&copy, buffer(&mut counting(256)), buffer(&mut out), 0).unwrap();
    assert_eq!(out, counting(256));
    assert!(!copy.has_grown());
}

fn load(bytes: &[u8]) -> Result<Compiled> {
    // SAFETY: the callers' bytes are this process's own code, or are refused.
    unsafe { Compiled::from_bytes(bytes) }
}

#[test]
fn stored_code_runs_and_names_its_faults() {
    let bytes = build(64, &SHIFTED_COPY.replace("tt.store %outs, %values", SINE)).unwrap().to_bytes();
    assert!(bytes.starts_with(b"\x7fELF"));
    let (loaded, mut x, mut out) = (load(&bytes).unwrap(), counting(64), vec![0.0; 64]);
    run(&loaded, buffer(&mut x), buffer(&mut out), 0).unwrap();
    assert!(x.iter().zip(&out).all(|(x, sine)| (x.sin() - sine).abs() < 1e-6));
    let message = "load out of bounds: element 64 of argument 0, which has 64 elements, in program (0, 0, 0)";
    assert_fault(run(&loaded, buffer(&mut x), buffer(&mut out), 1), 9, message);
}

const SINE: &str = "%sines = math.sin %values : FLOATS\ntt.store %outs, %sines";

#[test]
fn the_version_for_overlapping_arguments_is_compiled_once_and_then_stored() {
    let mut bytes = build(256, SHIFTED_COPY).unwrap().to_bytes();
    for is_first in [true, false, false] {
        let (loaded, mut x) = (load(&bytes).unwrap(), counting(257));
        run(&loaded, buffer(&mut x), buffer(&mut x[1..]), 0).unwrap();
        assert_eq!((&x[1..], loaded.has_grown()), (&counting(256)[..], is_first));
        bytes = loaded.to_bytes();
    }
}

#[test]
fn stored_code_that_is_damaged_or_foreign_is_refused() {
    let bytes = build(1, SHIFTED_COPY).unwrap().to_bytes();
    let refusal = |bytes: &[u8]| load(bytes).err().map(|error| error.kind());
    for place in (0..bytes.len()).step_by(37).chain([bytes.len() - 1]) {
        let mut changed = bytes.clone();
        changed[place] ^= 4;
        assert_eq!([refusal(&changed), refusal(&bytes[..place])], [Some(ErrorKind::Invalid); 2]);
    }
    assert_eq!(refusal(&object::seal(Vec::new(), &(fingerprint() + ",+more"), &())), Some(ErrorKind::Unsupported));
}

#[test]
fn a_loop_may_wait_on_a_coherent_load() {
    for modifier in ["cv", "cg"] {
        let wait = format!(
            "%zero = arith.constant 0.0 : f32
            %zeros = tt.splat %zero : f32 -> FLOATS
            %ones = arith.constant dense<1.0> : FLOATS
            tt.store %outs, %ones cacheModifier = wt : POINTERS
            scf.while : () -> () {{
              %flags = tt.load %xs cacheModifier = {modifier} : POINTERS
              %least = \"tt.reduce\"(%flags) <{{axis = 0 : i32}}> ({{
              ^bb0(%a: f32, %b: f32):
                %c = arith.minnumf %a, %b : f32
                tt.reduce.return %c : f32
              }}) : (FLOATS) -> f32
              %waiting = arith.cmpf oeq, %least, %zero : f32
              scf.condition(%waiting)
            }} do {{
              scf.yield
            }}
            tt.store %outs, %zeros cacheModifier = wt : POINTERS"
        );
        let text = llvm_ir(&kernel(16, &wait).unwrap(), &Options::default()).unwrap();
        assert_eq!(text.matches("store volatile <16 x float>").count(), 2, "{text}");
        assert!(text.contains("load volatile <16 x float>"), "{text}");
        let (compiled, memory) = (build(16, &wait).unwrap(), [const { AtomicU32::new(0) }; 32]);
        let [x, out] = [0, 16].map(|at| memory[at..].as_ptr() as u64).map(|at| Argument::buffer(at, at..at + 64));
        thread::scope(|scope| {
            let waiter = scope.spawn(|| run(&compiled, x, out, 0));
            while memory[31].load(Ordering::Relaxed) == 0 && !waiter.is_finished() {
                thread::yield_now();
            }
            assert!(!waiter.is_finished());
            memory[..16].iter().for_each(|flag| flag.store(1_f32.to_bits(), Ordering::Relaxed));
            waiter.join().unwrap().unwrap();
        });
    }
}

#[test]
fn offsets_that_wrap_are_not_taken_for_a_run() {
    let wrapping = "%by = tt.splat %n : i32 -> INTS
        %sum = arith.addi %lanes, %by : INTS
        %narrow = arith.trunci %sum : INTS to tensor<16xi8>
        %offsets = arith.extui %narrow : tensor<16xi8> to INTS
        %from = tt.addptr %x0, %offsets : POINTERS, INTS
        %values = tt.load %from : POINTERS
        tt.store %outs, %values : POINTERS";
    let mut out = vec![0.0; 16];
    run(&build(16, wrapping).unwrap(), buffer(&mut counting(512)), buffer(&mut out), 250).unwrap();
    assert_eq!(out, [&counting(256)[250..], &counting(10)].concat());
}

#[test]
fn a_failed_assert_stops_the_programs_that_wait_for_it() {
    let wait = r#"%id = tt.get_program_id x : i32
        %fine = arith.cmpi ne, %id, %n : i32
        tt.assert %fine, "100%s sure" : i1
        %zero = arith.constant 0.0 : f32
        scf.while : () -> () {
          %flag = tt.load %x {isVolatile = true} : !tt.ptr<f32>
          %waiting = arith.cmpf oeq, %flag, %zero : f32
          scf.condition(%waiting)
        } do {
          scf.yield
        }"#;
    let (compiled, mut flag) = (build(1, wait).unwrap(), [0.0]);
    let arguments = [buffer(&mut flag), buffer(&mut []), Argument::scalar(0)];
    // SAFETY: the buffer outlives the launch.
    let launch = unsafe { compiled.launch(&arguments, [2, 1, 1], RawAddresses::InArguments) }.unwrap();
    thread::scope(|scope| {
        let waiter = scope.spawn(|| launch.run(1..2));
        assert_fault(launch.run(0..1), 9, "assertion failed: 100%s sure, in program (0, 0, 0)");
        waiter.join().unwrap().unwrap();
    });
}

#[test]
fn a_dot_fuses_only_if_it_may() {
    let square = "%v = tt.load %xs : POINTERS
        %m = tt.reshape %v : FLOATS -> tensor<4x4xf32>
        %start = arith.constant dense<-1.0> : tensor<4x4xf32>
        %d = tt.dot %m, %m, %start : tensor<4x4xf32> * tensor<4x4xf32> -> tensor<4x4xf32>
        %r = tt.reshape %d : tensor<4x4xf32> -> FLOATS
        tt.store %outs, %r : POINTERS";
    let (mut x, mut out, near_one) = ([0.0; 16], [0.0; 16], 1.0 + 1.0 / 8192.0_f32);
    x[0] = near_one;
    let mut corner = |fp_fusion| {
        let compiled = compile(&kernel(16, square).unwrap(), &Options { fp_fusion, ..Options::default() }).unwrap();
        run(&compiled, buffer(&mut x), buffer(&mut out), 0).unwrap();
        out[0]
    };
    assert_eq!(corner(false), near_one * near_one - 1.0);
    if crate::llvm::host()[2].contains("+fma") {
        assert_eq!(corner(true), near_one.mul_add(near_one, -1.0));
    }
}

fn unary(op: &str) -> Result<Compiled> {
    build(4096, &format!("%v = tt.load %xs : POINTERS\n%r = {op}\ntt.store %outs, %r : POINTERS"))
}

fn calling(symbol: &str) -> String {
    format!(
        r#"tt.extern_elementwise %v {{libname = "", libpath = "", pure = true, symbol = "{symbol}"}} : (FLOATS) -> FLOATS"#
    )
}

#[test]
fn only_math_functions_can_be_called() {
    let error = unary(&calling("system")).err().unwrap();
    assert_eq!((error.kind(), error.origin().input.as_ref().unwrap().line), (ErrorKind::Unsupported, 8));
}

#[test]
fn math_keeps_its_stated_accuracy() {
    let special = [0.0, -0.0, 1e-30, f32::INFINITY, f32::NEG_INFINITY, f32::NAN, f32::MAX, f32::MIN];
    let check = |op: &str, exact: fn(f64) -> f64, reach: f32, units: f64| {
        let (compiled, mut out) = (unary(op).unwrap(), vec![0.0; 4096]);
        for round in 0..16 {
            let spread = (0..4088).map(|step| ((16 * step + round) as f32 / 32704.0 - 1.0) * reach);
            let mut x: Vec<_> = spread.chain(special).collect();
            run(&compiled, buffer(&mut x), buffer(&mut out), 0).unwrap();
            for (&x, &got) in x.iter().zip(&out) {
                let want = exact(x.into());
                let (near, size) = (want as f32, want.abs() as f32);
                let is_close = (f64::from(got) - want).abs() <= units * f64::from(size.next_up() - size);
                assert!(is_close || got == near || (got.is_nan() && near.is_nan()), "{op} of {x} is {got}, not {want}");
            }
        }
    };
    check("math.exp %v : FLOATS", f64::exp, 110.0, 1.2);
    check("math.exp2 %v : FLOATS", f64::exp2, 160.0, 1.2);
    check("math.log %v : FLOATS", f64::ln, 10.0, 4.0);
    check("math.sin %v : FLOATS", f64::sin, 1000.0, 4.0);
    check(&calling("__nv_tanhf"), f64::tanh, 10.0, 4.0);
}

#[test]
fn a_long_line_is_tested_from_the_first_vector_that_needs_it() {
    let masked_copy = "%end = tt.splat %n : i32 -> INTS
        %live = arith.cmpi slt, %lanes, %end : INTS
        %values = tt.load %xs, %live : POINTERS
        %nothing = arith.constant dense<-2.0> : FLOATS
        %chosen = arith.select %live, %values, %nothing : tensor<SIZExi1>, FLOATS
        tt.store %outs, %chosen : POINTERS";
    let (copy, mut x) = (build(2048, masked_copy).unwrap(), counting(2048));
    for live in [0, 1, 31, 32, 33, 1000, 2016, 2047, 2048] {
        let mut out = vec![-1.0; 2048];
        run(&copy, buffer(&mut x[..live]), buffer(&mut out), live as i32).unwrap();
        assert!(out[..live] == x[..live] && out[live..].iter().all(|&rest| rest == -2.0), "{live}");
    }
    let mut out = vec![-1.0; 2048];
    let message = "store out of bounds: element 1500 of argument 1, which has 1500 elements, in program (0, 0, 0)";
    assert_fault(run(&copy, buffer(&mut x), buffer(&mut out[..1500]), 2048), 12, message);
    assert!(out[1500..].iter().all(|&rest| rest == -1.0));
}

/// The scaled row numbers are 0 at both ends of the line and wrap in between, where some pass the mask and some do not.
#[test]
fn a_mask_that_wraps_within_a_line_is_not_taken_from_its_ends() {
    let body = "%rows = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
        %step = tt.splat %n : i32 -> tensor<32xi32>
        %scaled = arith.muli %rows, %step : tensor<32xi32>
        %limit = arith.constant dense<0> : tensor<32xi32>
        %live = arith.cmpi sge, %scaled, %limit : tensor<32xi32>
        %column = tt.expand_dims %live {axis = 1 : i32} : tensor<32xi1> -> tensor<32x1xi1>
        %mask = tt.broadcast %column : tensor<32x1xi1> -> tensor<32x32xi1>
        %from = tt.reshape %xs : POINTERS -> tensor<32x32x!tt.ptr<f32>>
        %to = tt.reshape %outs : POINTERS -> tensor<32x32x!tt.ptr<f32>>
        %values = tt.load %from : tensor<32x32x!tt.ptr<f32>>
        tt.store %to, %values, %mask : tensor<32x32x!tt.ptr<f32>>";
    let (copy, mut x, mut out) = (build(1024, body).unwrap(), counting(1024), vec![-1.0; 1024]);
    let step = (u32::MAX / 31 + 1) as i32;
    run(&copy, buffer(&mut x), buffer(&mut out), step).unwrap();
    let is_live = |place: usize| (place as i32 / 32).wrapping_mul(step) >= 0;
    assert!(is_live(0) && is_live(1023) && !is_live(700));
    assert!((0..1024).all(|place| out[place] == if is_live(place) { x[place] } else { -1.0 }));
}

#[test]
fn a_large_buffer_is_streamed_at_any_alignment() {
    let body = "%id = tt.get_program_id x : i32
        %size = arith.constant SIZE : i32
        %start = arith.muli %id, %size : i32
        %by = tt.splat %start : i32 -> INTS
        %to = tt.addptr %outs, %by : POINTERS, INTS
        %values = tt.load %xs : POINTERS
        tt.store %to, %values : POINTERS";
    assert!(llvm_ir(&kernel(4096, body).unwrap(), &Options::default()).unwrap().contains("!nontemporal"));
    let (copy, mut x) = (build(4096, body).unwrap(), counting(4096));
    let mut out = vec![-1.0; (8 << 20) + 16];
    for skipped in [0, 1].map(|more| out.as_ptr().align_offset(32) + more) {
        let arguments = [buffer(&mut x), buffer(&mut out[skipped..]), Argument::scalar(0)];
        // SAFETY: the buffers outlive the launch.
        unsafe { copy.launch(&arguments, [2048, 1, 1], RawAddresses::InArguments) }.unwrap().run(0..2048).unwrap();
        assert!(out[skipped..][..8 << 20].chunks(4096).all(|tile| tile == x));
    }
}
