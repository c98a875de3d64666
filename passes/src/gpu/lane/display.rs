//! The lane IR as text, for people and tests. Constants stand where they are used, and origins are left out.

use super::barriers::{GlobalTouch, Touch};
use super::{ADDRESS_OPERANDS, Async, Global, Inst, Kind, Move, Program, Pure, Reg, Region};
use crate::tile::PrintPiece;
use crate::tile::display::{caching, flag, list, number, optional};
use std::fmt::{Display, Formatter, Result};

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let (waves, lanes) = (1 << self.workgroup.wave_bits, 1 << self.workgroup.lane_bits);
        writeln!(f, "program waves {waves} lanes {lanes} lds {} {{", self.lds_bytes)?;
        for (place, (element, all)) in self.tables.iter().enumerate() {
            writeln!(f, "  table{place}: {element} = [{}]", list(all.iter().map(|&bits| number(*element, bits))))?;
        }
        for (place, (element, length)) in self.arrays.iter().enumerate() {
            writeln!(f, "  array{place}: {length}x{element}")?;
        }
        self.write_body(f, &self.body, 2)?;
        writeln!(f, "}}")
    }
}

impl Program {
    fn write_body(&self, f: &mut Formatter<'_>, body: &[Inst], indent: usize) -> Result {
        for inst in body {
            let results = if inst.results.is_empty() { String::new() } else { self.typed(&inst.results) + " = " };
            write!(f, "{:indent$}{results}{}", "", self.head(inst).trim_end())?;
            inst.regions().iter().try_for_each(|region| self.write_region(f, region, indent))?;
            writeln!(f)?;
        }
        Ok(())
    }

    fn write_region(&self, f: &mut Formatter<'_>, region: &Region, indent: usize) -> Result {
        if !region.arguments.is_empty() {
            write!(f, " |{}|", self.typed(&region.arguments))?;
        }
        writeln!(f, " {{")?;
        self.write_body(f, &region.body, indent + 2)?;
        if !region.yields.is_empty() {
            writeln!(f, "{:indent$}  yield {}", "", self.named(&region.yields))?;
        }
        write!(f, "{:indent$}}}", "")
    }

    fn typed(&self, regs: &[Reg]) -> String {
        list(regs.iter().map(|&reg| format!("%{}: {}", reg.0, self.element(reg))))
    }

    fn named(&self, regs: &[Reg]) -> String {
        list(
            regs.iter()
                .map(|&reg| self.constant(reg).map_or(format!("%{}", reg.0), |bits| number(self.element(reg), bits))),
        )
    }

    /// The instruction without its results and regions.
    fn head(&self, inst: &Inst) -> String {
        let access = |name: &str, global: &Global, label: &str| {
            let (address, values) = inst.operands.split_at(ADDRESS_OPERANDS);
            let values = optional(label, (!values.is_empty()).then(|| self.named(values)));
            format!("{name} {}{values}", self.address(global, address))
        };
        let name = match &inst.kind {
            Kind::Load(global) => return access("load", global, "other"),
            Kind::Prefetch(global) => return access("prefetch", global, ""),
            Kind::Store(global) => return access("store", global, "values"),
            Kind::Atomic { global, update, ordering, scope } => {
                return access(&format!("atomic {update} {ordering:?} {scope:?}"), global, "values");
            }
            Kind::Pure(pure) => pure.to_string(),
            Kind::Move(how) => match how {
                Move::Dpp(control) => format!("move Dpp({control:#x})"),
                Move::OtherRow(lanes) => format!("move OtherRow({lanes:#x})"),
                how => format!("move {how:?}"),
            },
            Kind::Fence(ordering, scope) => format!("fence {ordering:?} {scope:?}"),
            Kind::SharedLoad => "lds_load".into(),
            Kind::SharedStore => "lds_store".into(),
            Kind::Matrix { core, .. } => core.name.into(),
            Kind::MatrixLoad { is_transposed } => format!("lds_load_matrices{}", flag("transposed", *is_transposed)),
            Kind::Async(Async::Copy { global, bytes }) => {
                return access(&format!("copy {bytes} bytes of"), global, "to");
            }
            Kind::Async(step) => format!("{step:?}"),
            Kind::ArrayLoad(array) => format!("load array{array}"),
            Kind::ArrayStore(array) => format!("store array{array}"),
            Kind::Touch(touch) => format!("touch {touch}"),
            Kind::Barrier { orders_global } => format!("barrier lds{}", flag("global", *orders_global)),
            Kind::Print(pieces) => {
                let piece = |piece: &PrintPiece<()>| match piece {
                    PrintPiece::Text(text) => format!("{text:?}"),
                    PrintPiece::Number((), style) => format!("{style:?}"),
                };
                format!("print [{}]", list(pieces.iter().map(piece)))
            }
            Kind::Assembly(assembly) => format!("assembly {:?}", assembly.text),
            Kind::Fail(message) => format!("fail {message:?}"),
            Kind::If(_) => "if".into(),
            Kind::Loop(_) => "loop".into(),
        };
        format!("{name} {}", self.named(&inst.operands))
    }

    fn address(&self, global: &Global, operands: &[Reg]) -> String {
        let [start, offset, mask, limit] = [0, 1, 2, 3].map(|place| self.named(&operands[place..=place]));
        let rest = match global.displacement {
            0 if global.windowed => format!("under {limit}"),
            bytes if global.windowed => format!("+ {bytes} under {limit}"),
            bytes => format!("+ {bytes}"),
        };
        let buffer = global.buffer.map_or(String::new(), |buffer| format!("parameter{buffer}"));
        let caching = caching(global.volatile, global.cache, global.eviction, global.streamed);
        format!(
            "{buffer}[{start} + {offset} {rest}]{}{caching}",
            optional("mask", Some(mask).filter(|mask| mask != "true"))
        )
    }
}

impl Display for Pure {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Scalar(op) => op.fmt(f),
            Self::Parameter(number) | Self::Address(number) => write!(f, "parameter{number}"),
            Self::ProgramId(axis) => write!(f, "program_id {axis}"),
            Self::ProgramCount(axis) => write!(f, "program_count {axis}"),
            Self::Thread => write!(f, "thread"),
            Self::WaveStart => write!(f, "wave_start"),
            Self::Table(number) => write!(f, "table{number}"),
            Self::Agreed(bits) => write!(f, "agreed across {bits:#x}"),
        }
    }
}

impl Display for Touch {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let verb = |writes: bool| if writes { "write" } else { "read" };
        match self {
            Self::Shared { bytes, writes } => write!(f, "{} lds {bytes:?}", verb(*writes)),
            Self::Global(GlobalTouch { buffer, shape, owners, writes, acquires, releases, .. }) => {
                let buffer = buffer.map_or("anywhere".into(), |buffer| format!("parameter{buffer}"));
                let order = flag("acquire", *acquires) + &flag("release", *releases);
                write!(f, "{} {buffer} {shape:?}{}{order}", verb(*writes), optional("owned as", *owners))
            }
        }
    }
}
