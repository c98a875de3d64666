//! Mends the hazards that LLVM 22 leaves in AMD code. They depend on registers, so only the assembly shows them.

mod dual_issue;
mod merged_moves;
mod shifts;
mod wait_states;

use crate::error::{Error, Result};
use crate::llvm::{Module, Output};
use std::ops::RangeInclusive;

const FIRST_CDNA2: u32 = 9010;
const FIRST_CDNA3: u32 = 9400;
const FIRST_RDNA: u32 = 10000;
const FIRST_RDNA3: u32 = 11000;
const FIRST_RDNA35: u32 = 11500;
const FIRST_RDNA4: u32 = 12000;

impl Module {
    /// `kernel` is the kernel's symbol, and `isa` the chip's number, such as 9402.
    pub fn amd_assembly(&self, kernel: &str, isa: u32) -> Result<String> {
        Ok(avoid_hazards(self.unmended_assembly(kernel, isa)?, isa))
    }

    /// The object file of `amd_assembly`.
    pub fn amd_object(&self, kernel: &str, isa: u32) -> Result<Vec<u8>> {
        let text = self.unmended_assembly(kernel, isa)?;
        let is_readable = kernel.starts_with(|first: char| first.is_alphabetic() || first == '_')
            && kernel.chars().all(|letter| letter.is_alphanumeric() || "_.$- ".contains(letter));
        if is_readable {
            self.assemble(&avoid_hazards(text, isa))
        } else if avoid_hazards(text.clone(), isa) == text {
            self.generate(Output::Object)
        } else {
            Err(Error::unsupported(
                "this kernel must go through LLVM's assembler, which cannot read its name; rename it",
            ))
        }
    }

    fn unmended_assembly(&self, kernel: &str, isa: u32) -> Result<String> {
        let generate = || self.generate(Output::Assembly).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let mut text = generate()?;
        // No register is known to be free for the move, so the text cannot be mended.
        if merged_moves::has_wrong_merge(&text, isa) {
            merged_moves::keep_moves(self);
            text = generate()?;
        }
        // LLVM leaves the kernel's name unquoted in one place.
        let is_plain = kernel.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let directive = |name: &str| format!("\n\t.amdhsa_kernel {name}\n");
        Ok(if is_plain { text } else { text.replacen(&directive(kernel), &directive(&format!("\"{kernel}\"")), 1) })
    }
}

fn avoid_hazards(assembly: String, isa: u32) -> String {
    match isa {
        ..FIRST_CDNA3 => wait_states::pad(&assembly, isa),
        FIRST_CDNA3..FIRST_RDNA => wait_states::pad(&shifts::move_amounts(&assembly), isa),
        FIRST_RDNA3..FIRST_RDNA4 => dual_issue::split_pairs(&assembly),
        _ => assembly,
    }
}

/// A run of registers of one file: `v`, `a`, `s`, or `c` for VCC.
#[derive(Clone, PartialEq)]
struct Registers(u8, RangeInclusive<u32>);

impl Registers {
    const VCC: Self = Self(b'c', 0..=1);

    fn parse(operand: &str) -> Option<Self> {
        let operand = operand.trim_start_matches("sext(").trim_matches(['-', '|', ')']);
        if operand.starts_with("vcc") {
            return Some(Self::VCC);
        }
        let numbers = operand.strip_prefix(['v', 'a', 's'])?.trim_matches(['[', ']']);
        let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
        Some(Self(operand.as_bytes()[0], first.parse().ok()?..=last.parse().ok()?))
    }

    fn is_vector(&self) -> bool {
        matches!(self.0, b'v' | b'a')
    }

    fn overlap(&self, other: &Self) -> bool {
        self.0 == other.0 && self.1.start() <= other.1.end() && other.1.start() <= self.1.end()
    }
}

struct Instruction<'a> {
    name: &'a str,
    /// What follows the name, without a comment.
    rest: &'a str,
}

impl<'a> Instruction<'a> {
    /// `None` for a label, a directive or a comment.
    fn parse(line: &'a str) -> Option<Self> {
        let text = line.strip_prefix('\t').filter(|text| text.starts_with(|first: char| first.is_ascii_lowercase()))?;
        let text = text.split(';').next()?.trim_end();
        let (name, rest) = text.split_once(' ').unwrap_or((text, ""));
        Some(Self { name, rest })
    }

    /// With the modifiers after them.
    fn operands(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.rest.split(' ').map(|word| word.trim_end_matches(','))
    }

    fn registers(&self) -> impl Iterator<Item = Registers> + use<'a> {
        self.operands().filter_map(Registers::parse)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llvm::link_shared_object;
    use crate::llvm::workarounds::parse;
    use red_simulator::{Argument, Buffer, CodeObject, ErrorKind, Launch};

    /// Lines are written with `; ` between them.
    fn mended(isa: u32, code: &str) -> String {
        let indented = |line: &str| format!("{}{line}\n", if line.ends_with(':') { "" } else { "\t" });
        let text = avoid_hazards(code.split("; ").map(indented).collect(), isa);
        text.lines().flat_map(|line| line.split(';').next()).map(str::trim).collect::<Vec<_>>().join("; ")
    }

    /// Runs `shift` with 5 in v0 to v3 and `(3, 4)` in the kernel's last two VGPRs, and gives those six afterwards.
    fn simulate(shift: &str, last: u32, mend: bool) -> red_simulator::Result<Vec<u32>> {
        let registers = [0, 1, 2, 3, last - 1, last].into_iter().zip([5, 5, 5, 5, 3, 4]).enumerate();
        let (mut before, mut after) = (String::new(), String::new());
        for (place, (register, value)) in registers {
            before += &format!("v_mov_b32 v{register}, {value}\n\t");
            after += &format!("\n\tglobal_store_dword v4, v{register}, $0 offset:{}", 4 * place);
        }
        let ir = format!(
            r#"define amdgpu_kernel void @kernel(ptr addrspace(1) %out) "amdgpu-flat-work-group-size"="1,64" "amdgpu-agpr-alloc"="0" {{
  call void asm sideeffect "{before}v_mov_b32 v4, 0\0A\09{shift}{after}", "s,~{{v{last}}}"(ptr addrspace(1) %out)
  ret void
}}"#
        );
        let module = parse("gfx942", &ir);
        let code = String::from_utf8(module.generate(Output::Assembly).unwrap()).unwrap();
        let code = if mend { avoid_hazards(code, 9402) } else { code };
        let object = CodeObject::load(&link_shared_object(&module.assemble(&code).unwrap()).unwrap())?;
        let (mut bytes, launch) = ([0; 24], Launch::new([1, 1, 1], 1));
        let buffers = &mut [Buffer { name: "out", bytes: &mut bytes }];
        object.run(object.kernel(None)?, &launch, &[Argument::Buffer(0)], buffers, &mut std::io::sink())?;
        Ok(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
    }

    #[test]
    fn a_shift_by_the_last_vgpr_gives_its_result_and_changes_nothing_else() {
        for last in [7, 255] {
            let top = format!("v[{}:{last}]", last - 1);
            for (result, value, expected) in [
                ("v[2:3]", "v[0:1]", [5, 5, 80, 80, 3, 4]),
                ("v[0:1]", "v[0:1]", [80, 80, 5, 5, 3, 4]),
                ("v[2:3]", "v[2:3]", [5, 5, 80, 80, 3, 4]),
                (&top, "1", [5, 5, 5, 5, 16, 0]),
                (&top, &top, [5, 5, 5, 5, 48, 64]),
            ] {
                let shift = format!("v_lshlrev_b64 {result}, v{last}, {value}");
                assert_eq!(simulate(&shift, last, false).unwrap_err().kind(), ErrorKind::Hazard, "{shift}");
                assert_eq!(simulate(&shift, last, true).unwrap(), expected, "{shift}");
            }
        }
    }

    #[test]
    fn a_shift_stays_only_where_its_own_function_has_the_next_register() {
        let (shift, other) = ("v_lshlrev_b64 v[2:3], v7, v[4:5]", "v_mov_b64_e32 v[8:9], 0");
        assert_eq!(mended(9402, &format!("{shift}; {other}")), format!("{shift}; {other}"));
        assert!(!mended(9402, &format!("{other}; .Lfunc_end0:; {shift}")).contains(shift));
    }

    #[test]
    fn a_dual_instruction_with_sources_of_one_parity_is_split_in_an_order_that_keeps_them() {
        for (dual, split) in [
            ("mov_b32 v0, v4 :: v_dual_add_f32 v1, v6, v7", "v_mov_b32 v0, v4; v_add_f32 v1, v6, v7"),
            (
                "mul_f32 v0, 2.0, v5 :: v_dual_cndmask_b32 v1, v0, v7",
                "v_cndmask_b32 v1, v0, v7, vcc_lo; v_mul_f32 v0, 2.0, v5",
            ),
        ] {
            let dual = format!("v_dual_{dual}");
            assert_eq!(mended(11000, &dual), split);
            assert_eq!(mended(12001, &dual), dual);
        }
        let safe = "v_dual_mul_f32 v0, s4, v5 :: v_dual_add_f32 v1, v6, v8";
        assert_eq!(mended(11000, safe), safe);
    }

    #[test]
    fn a_merged_move_is_wrong_on_the_chips_that_cannot_take_it() {
        for (merged, wrong_on) in [
            ("v_subrev_u32_dpp v0, v1, v2", &[9402, 11000, 12001][..]),
            ("v_lshlrev_b32_dpp v0, v1, v2", &[9402]),
            ("v_cvt_f64_f32_dpp v[0:1], v2", &[9402, 11000, 12001]),
            ("v_cmp_gt_i32_e64_dpp vcc_lo, v1, -3", &[9402, 11000]),
            ("v_min_i16_e64_dpp v0, v1, s2", &[9402, 11000]),
            ("v_add_co_ci_u32_e64_dpp v0, s0, v1, v2, s0", &[]),
            ("v_cndmask_b32_e64_dpp v0, v1, v2, s0", &[]),
            ("v_subrev_f32_dpp v0, v1, v2", &[]),
        ] {
            let line = format!("\t{merged} quad_perm:[1,0,3,2] row_mask:0xf bound_ctrl:1");
            for isa in [9402, 11000, 12001] {
                assert_eq!(merged_moves::has_wrong_merge(&line, isa), wrong_on.contains(&isa), "{merged} on {isa}");
            }
        }
    }

    #[test]
    fn the_shortest_path_gets_its_wait_states() {
        let (write, read) = ("v_readfirstlane_b32 s4, v0", "global_load_dword v1, v0, s[4:5]");
        for (before, padding) in [
            (format!("{write}; s_cbranch_execz .LBB0_2; ds_write_b32 v0, v0; s_nop 2; .LBB0_2:"), "s_nop 3; "),
            (format!("{write}; s_cbranch_scc1 .LBB0_2; s_branch .LBB0_3; .LBB0_2:; s_nop 2"), "s_nop 0; "),
            (format!("{write}; s_cbranch_scc1 .LBB0_2; s_endpgm; .LBB0_2:; s_nop 3"), ""),
        ] {
            assert_eq!(mended(9008, &format!("{before}; {read}")), format!("{before}; {padding}{read}"));
        }
    }

    #[test]
    fn pairs_get_their_wait_states_on_the_chips_that_need_them() {
        let store = "buffer_store_dwordx4 v[0:3], v4, s[0:3], s4 offen";
        for (first, second, counts) in [
            ("v_fma_mixhi_f16 v1, v2, v3, v4", "v_pk_add_f16 v0, v1, v1", [0, 0, 1]),
            (store, "v_mov_b32_e32 v3, 0", [0, 0, 1]),
            ("global_store_dwordx3 v4, v[0:2], s[0:1]", "v_mov_b32_e32 v2, 0", [0, 0, 2]),
            ("v_cmp_eq_u32_e32 vcc, v0, v1", "v_div_fmas_f32 v0, v1, v2, v3", [4, 4, 4]),
            ("v_readfirstlane_b32 s4, v0", "v_readlane_b32 s5, v0, s4", [4, 4, 4]),
            ("v_readfirstlane_b32 s4, v0", "v_add_f32_e64 v0, -|s4|, v0", [0, 0, 2]),
            ("v_add_f32_e32 v1, v0, v0", "v_mov_b32_dpp v2, v1 row_shr:1", [2, 2, 2]),
            ("v_dot4_i32_i8 v1, v0, v0, 0", "ds_write_b32 v0, v1", [0, 3, 3]),
            ("v_accvgpr_write_b32 a0, v0", "v_accvgpr_read_b32 v1, a0", [3, 0, 0]),
        ] {
            for (isa, count) in [9008, 9010, 9402].into_iter().zip(counts) {
                let padding = if count == 0 { String::new() } else { format!("s_nop {}; ", count - 1) };
                assert_eq!(mended(isa, &format!("{first}; {second}")), format!("{first}; {padding}{second}"));
            }
        }
    }
}
