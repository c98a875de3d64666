//! LLVM compiles each expression for every chip and for the host, and the answers must agree bit for bit. So the
//! simulator is held to what LLVM knows of the instructions, on edge values and random ones.

use crate::toolchain::{CHIPS, compile, tool};
use fastrand::Rng;
use red_simulator::{Argument, Buffer, CodeObject, Launch};
use std::fmt::Write;

const SAMPLES: usize = 1024;

// Steps are separated by `;`, and step N is `%sN`. `T` is the type, `B` is `i1` and `[i32]` is `i32` in T's shape, and
// `W` is the width in bits. A step `@name(...)` calls an intrinsic.
const INTEGER: &[&str] = &[
    "add T %a, %b",
    "sub T %a, %b",
    "mul T %a, %b",
    "mul T %a, %b; add T %s0, %c",
    "add T %a, %b; add T %s0, %c",
    "and T %a, %b; or T %s0, %c",
    "xor T %a, %b; xor T %s0, %c",
    "xor T %a, splat(-1); and T %s0, %b; and T %a, %c; or T %s1, %s2",
    "xor T %b, splat(-1); or T %a, %s0",
    "and T %b, splat(W-1); shl T %a, %s0; add T %s1, %c",
    "and T %b, splat(W-1); lshr T %a, %s0",
    "and T %b, splat(W-1); ashr T %a, %s0",
    "shl T %a, splat(2); add T %s0, %b",
    "lshr T %a, splat(3); and T %s0, splat(7)",
    "shl T %a, splat(2); ashr T %s0, splat(5)",
    "add T %a, splat(-100); mul T %s0, splat(77)",
    "or T %b, splat(1); udiv T %a, %s0",
    "or T %b, splat(2); and T %s0, splat(-2); sdiv T %a, %s1",
    "or T %b, splat(2); and T %s0, splat(-2); srem T %a, %s1",
    "sdiv T %a, splat(7)",
    "urem T %a, splat(11)",
    "icmp slt T %a, %b; select B %s0, T %c, T %a",
    "icmp uge T %a, %b; icmp ne T %b, %c; and B %s0, %s1; sext B %s2 to T",
    "icmp sgt T %a, splat(-90); zext B %s0 to T; add T %s1, %b",
    "@smin(T %a, T %b); @smax(T %s0, T %c)",
    "@umax(T %a, T %b); @umin(T %s0, T %c)",
    "@smax(T %a, T %b); @smax(T %s0, T %c)",
    "@smax(T %a, T splat(-5)); @smin(T %s0, T splat(9))",
    "@abs(T %a, i1 false)",
    "@sadd.sat(T %a, T %b)",
    "@ssub.sat(T %a, T %b)",
    "@uadd.sat(T %a, T %b)",
    "@usub.sat(T %a, T %b)",
    "@ctpop(T %a)",
    "@ctlz(T %a, i1 false)",
    "@cttz(T %a, i1 false)",
    "@bitreverse(T %a)",
    "@fshl(T %a, T %b, T %c)",
    "@fshr(T %a, T %b, T %c)",
    "sext T %a to [i128]; sext T %b to [i128]; mul [i128] %s0, %s1; lshr [i128] %s2, splat(W); trunc [i128] %s3 to T",
    "sitofp T %a to [float]; @fptosi.sat([float] %s0)",
    "uitofp T %a to [double]; @fptoui.sat([double] %s0)",
    "sitofp T %a to [half]; @fptosi.sat([half] %s0)",
];

const FLOAT: &[&str] = &[
    "fadd T %a, %b",
    "fsub T %a, %b",
    "fmul T %a, %b",
    "fdiv T %a, %b",
    "fdiv T splat(1.0), %b",
    "fmul T %a, splat(3.0); fadd T %s0, splat(-0.5)",
    "@fabs(T %a); fneg T %s0; fmul T %s1, %b",
    "@sqrt(T %a)",
    "@minimumnum(T %a, T %b); @maximumnum(T %s0, T %c)",
    "@minimum(T %a, T %b); @maximum(T %s0, T %c)",
    "@maximum(T %a, T %b); @maximum(T %s0, T %c)",
    "@copysign(T %a, T %b)",
    "@floor(T %a)",
    "@ceil(T %a)",
    "@trunc(T %a)",
    "@roundeven(T %a)",
    "@round(T %a)",
    "fcmp olt T %a, %b; select B %s0, T %c, T %a",
    "fcmp uge T %a, %b; fcmp one T %b, %c; xor B %s0, %s1; uitofp B %s2 to T",
    "fcmp ueq T %a, %b; fcmp ord T %b, %c; and B %s0, %s1; sitofp B %s2 to T",
    "call B @llvm.is.fpclass(T %a, i32 396); uitofp B %s0 to T",
    "call [i32] @llvm.fptosi.sat(T %a); trunc [i32] %s0 to [i8]; uitofp [i8] %s1 to T",
];

const FMA: &str = "fneg T %c; @fma(T %a, T %b, T %s0)";
const FMA_IN_PLACE: &str = "@fma(T %a, T %b, T %c)";
const MIXED: &str = "fpext T %a to [float]; fpext T %b to [float]; fpext T %c to [float];
                     call [float] @llvm.fma([float] %s0, [float] %s1, [float] %s2); fptrunc [float] %s3 to T";

#[derive(Clone, Copy)]
struct Type {
    element: &'static str,
    bits: u32,
    /// Zero for an integer.
    fraction_bits: u32,
    count: u32,
}

impl Type {
    fn shaped(self, element: &str) -> String {
        if self.count == 1 { element.into() } else { format!("<{} x {element}>", self.count) }
    }

    fn expressions(self) -> Vec<String> {
        let narrowed = |to: &str| format!("fptrunc T %a to [{to}]; fpext [{to}] %s0 to T");
        let own = match self.element {
            "double" => vec![FMA.into(), FMA_IN_PLACE.into(), narrowed("float")],
            "float" => vec![FMA.into(), FMA_IN_PLACE.into(), narrowed("half"), narrowed("bfloat")],
            "half" => vec![FMA.into(), MIXED.into()],
            _ => Vec::new(),
        };
        let common = if self.fraction_bits == 0 { INTEGER } else { FLOAT };
        common.iter().map(|&expression| expression.into()).chain(own).collect()
    }

    fn expand(self, step: &str) -> String {
        let mut text = step.trim().to_owned();
        if let Some(call) = text.strip_prefix('@') {
            text = format!("call T @llvm.{call}");
        }
        text = text.replace("W-1", &(self.bits - 1).to_string()).replace('W', &self.bits.to_string());
        for element in ["i8", "i32", "i128", "half", "bfloat", "float", "double"] {
            text = text.replace(&format!("[{element}]"), &self.shaped(element));
        }
        let constant_type = if text.contains("i128") { "i128" } else { self.element };
        text = match self.count {
            1 => text
                .split_once("splat(")
                .map_or(text.clone(), |(before, rest)| before.to_owned() + &rest.replacen(')', "", 1)),
            _ => text.replace("splat(", &format!("splat ({constant_type} ")),
        };
        text.replace('T', &self.shaped(self.element)).replace('B', &self.shaped("i1"))
    }

    /// The body of a function of `%i`, `%in` and `%out`. Each value has a slot of 8 bytes.
    fn body(self, pointer: &str) -> String {
        let (name, mut ir) = (self.shaped(self.element), String::new());
        for (position, operand) in ["a", "b", "c"].iter().enumerate() {
            writeln!(ir, "%p{operand} = getelementptr [{SAMPLES} x i64], {pointer} %in, i32 {position}, i32 %i")
                .unwrap();
            writeln!(ir, "%{operand} = load {name}, {pointer} %p{operand}, align 8").unwrap();
        }
        for (number, expression) in self.expressions().iter().enumerate() {
            let steps: Vec<_> = expression.split(';').collect();
            for (position, step) in steps.iter().enumerate() {
                writeln!(ir, "%e{number}.{position} = {}", self.expand(step).replace("%s", &format!("%e{number}.")))
                    .unwrap();
            }
            writeln!(ir, "%o{number} = getelementptr [{SAMPLES} x i64], {pointer} %out, i32 {number}, i32 %i").unwrap();
            writeln!(ir, "store {name} %e{number}.{}, {pointer} %o{number}, align 8", steps.len() - 1).unwrap();
        }
        ir
    }

    fn sample(self, random: &mut Rng) -> u64 {
        let (sign, unit) = (1 << (self.bits - 1), 1 << self.fraction_bits);
        let (infinity, one) = (sign - unit, (sign / 2 - 1) & !(unit - 1));
        let magnitude = match random.usize(..4) {
            0 => [0, 1, unit - 1, unit, one, infinity - 1, infinity, sign - 1][random.usize(..8)],
            1 => random.u64(..) >> random.usize(..64),
            2 => one + random.u64(..) % (8 * unit),
            _ => random.u64(..),
        };
        magnitude & (sign - 1) | random.u64(..) & sign
    }

    fn inputs(self) -> Vec<u64> {
        let mut random = Rng::with_seed(self.bits.into());
        (0..3 * SAMPLES)
            .map(|_| (0..self.count).map(|index| self.sample(&mut random) << (index * self.bits)).sum())
            .collect()
    }

    /// The elements in a slot, with all NaNs alike.
    fn elements(self, slot: [u8; 8]) -> Vec<Option<u64>> {
        let sign = 1 << (self.bits - 1);
        let elements =
            (0..self.count).map(|index| u64::from_le_bytes(slot) >> (index * self.bits) & (sign | (sign - 1)));
        elements.map(|bits| (bits & (sign - 1) <= sign - (1 << self.fraction_bits)).then_some(bits)).collect()
    }

    fn host_answers(self) -> Vec<u8> {
        let inputs: Vec<_> = self.inputs().iter().map(|&bits| format!("i64 {}", bits as i64)).collect();
        let size = 8 * SAMPLES * self.expressions().len();
        let ir = format!(
            "@in = constant [{count} x i64] [{inputs}]
            @out = global [{size} x i8] zeroinitializer, align 8
            define void @one(i32 %i, ptr %in, ptr %out) {{ {body} ret void }}
            define i32 @main() {{
              br label %loop
            loop:
              %i = phi i32 [0, %0], [%next, %loop]
              call void @one(i32 %i, ptr @in, ptr @out)
              %next = add i32 %i, 1
              %done = icmp eq i32 %next, {SAMPLES}
              br i1 %done, label %end, label %loop
            end:
              call i64 @write(i32 1, ptr @out, i64 {size})
              ret i32 0
            }}
            declare i64 @write(i32, ptr, i64)
            {TRUNCATE_TO_BFLOAT}",
            count = inputs.len(),
            inputs = inputs.join(", "),
            body = self.body("ptr"),
        );
        // The bf16 conversion of newer processors flushes subnormals.
        tool("lli", &["-mattr=-avx512bf16,-avxneconvert"], ir.as_bytes())
    }

    /// `vector` has a sample in each lane. `scalar` has one in each program, which puts the work on the scalar unit.
    fn kernels(self) -> String {
        let kernel = |name: &str, id: &str| {
            format!(
                "define amdgpu_kernel void @{name}(ptr addrspace(1) noalias %in, ptr addrspace(1) noalias %out) {{
                %i = call i32 @llvm.amdgcn.{id}.id.x()\n{} ret void }}\n",
                self.body("ptr addrspace(1)")
            )
        };
        kernel("vector", "workitem") + &kernel("scalar", "workgroup")
    }

    fn check(self) {
        let (answers, expressions, inputs) = (self.host_answers(), self.expressions(), self.inputs());
        let mut failures = Vec::new();
        for chip in CHIPS {
            let object = CodeObject::load(&compile(chip, &[], &self.kernels())).unwrap();
            for (name, programs, threads) in [("vector", 1, SAMPLES), ("scalar", SAMPLES / 8, 1)] {
                let mut input: Vec<_> = inputs.iter().flat_map(|bits| bits.to_le_bytes()).collect();
                let mut output = vec![0; answers.len()];
                let buffers =
                    &mut [Buffer { name: "in", bytes: &mut input }, Buffer { name: "out", bytes: &mut output }];
                let (kernel, launch) =
                    (object.kernel(Some(name)).unwrap(), Launch::new([programs as u32, 1, 1], threads as u32));
                if let Err(error) =
                    object.run(kernel, &launch, &[0, 1].map(Argument::Buffer), buffers, &mut std::io::sink())
                {
                    failures.push(format!("{chip} {name}: {error}"));
                    continue;
                }
                for (number, expression) in expressions.iter().enumerate() {
                    let at = |bytes: &[u8], sample| self.elements(bytes.as_chunks().0[number * SAMPLES + sample]);
                    if let Some(sample) =
                        (0..programs * threads).find(|&sample| at(&output, sample) != at(&answers, sample))
                    {
                        let operands = [0, 1, 2].map(|position| inputs[position * SAMPLES + sample]);
                        let (got, want) = (at(&output, sample), at(&answers, sample));
                        failures
                            .push(format!("{chip} {name}: {expression} of {operands:x?} is {got:x?}, not {want:x?}"));
                    }
                }
            }
        }
        assert!(failures.is_empty(), "{}", failures.join("\n"));
    }
}

/// The host's code calls this, and older C runtimes lack it.
const TRUNCATE_TO_BFLOAT: &str = "define bfloat @__truncsfbf2(float %value) {
  %bits = bitcast float %value to i32
  %high = lshr i32 %bits, 16
  %odd = and i32 %high, 1
  %bias = add i32 %odd, 32767
  %sum = add i32 %bits, %bias
  %nan = fcmp uno float %value, %value
  %chosen = select i1 %nan, i32 -1, i32 %sum
  %shifted = lshr i32 %chosen, 16
  %short = trunc i32 %shifted to i16
  %result = bitcast i16 %short to bfloat
  ret bfloat %result
}";

macro_rules! types {
    ($($test:ident: $count:literal x $element:literal, $bits:literal, $fraction_bits:literal;)*) => {$(
        #[test]
        fn $test() {
            Type { element: $element, bits: $bits, fraction_bits: $fraction_bits, count: $count }.check();
        }
    )*};
}

types! {
    packed_i8: 2 x "i8", 8, 0;
    i16: 1 x "i16", 16, 0;
    packed_i16: 2 x "i16", 16, 0;
    i32: 1 x "i32", 32, 0;
    i64: 1 x "i64", 64, 0;
    f16: 1 x "half", 16, 10;
    packed_f16: 2 x "half", 16, 10;
    packed_bf16: 2 x "bfloat", 16, 7;
    f32: 1 x "float", 32, 23;
    packed_f32: 2 x "float", 32, 23;
    f64: 1 x "double", 64, 52;
}
