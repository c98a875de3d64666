//! Builds the LLVM IR of the lane IR, and readies it for code generation. The leaves are the `Vendor`'s.

mod assembly;
mod bfloat;
mod contraction;
mod control;
mod memory;
mod payloads;
mod print;
mod scalar;

pub use memory::{Address, GLOBAL, Update};

use super::lane::{ADDRESS_OPERANDS, Inst, Kind, Move, PANEL_ALIGNMENT, Program, Pure, Reg};
use super::vendor::{self, Vendor};
use super::{Options, libraries, nvidia};
use crate::error::{Error, Origin, Result};
use crate::llvm::{Attribute, Builder, Module, Place, Type, Value};
use crate::scalar::{Assembly, Element, IntPredicate};
use crate::target::{Chip, Gpu};
use crate::tile::Kernel;
use memory::SHARED;
use payloads::Payloads;
use std::collections::{BTreeMap, HashMap, HashSet};

/// The lowering has done most of what a full pipeline would, so this one only tidies up.
const PASSES: &str = "function(early-cse,instcombine<no-verify-fixpoint>,simplifycfg,loop-mssa(licm),early-cse,adce)";

/// The names that a module has for others, and needs of them.
pub struct Emitted {
    /// The kernel's name in the code object.
    pub symbol: String,
    /// Each library function that it calls.
    pub imports: BTreeMap<String, Import>,
}

pub struct Import {
    /// The name that the kernel used.
    pub asked_for: String,
    pub calls: usize,
    /// The result's type, then the operands'.
    types: Vec<Element>,
}

pub struct Emitter<'m> {
    pub b: Builder<'m>,
    pub program: &'m Program,
    pub chip: &'m Chip,
    pub options: &'m Options,
    /// The kernel's own.
    pub parameters: Vec<Value<'m>>,
    pub imports: BTreeMap<String, Import>,
    /// Whether it tells other programs how far it has got, or learns that from them.
    pub synchronizes: bool,
    /// Whether `exp2` may flush a subnormal result, as Triton's does. Beside matrix cores the care would cost a fifth.
    pub flushes_powers: bool,
    /// How many loops enclose what is being built.
    pub loop_depth: u32,
    vendor: &'m dyn Vendor,
    /// `Pure::WaveStart`. LLVM would not move it out of a loop.
    wave_start: Value<'m>,
    lds: Value<'m>,
    tables: Vec<Value<'m>>,
    arrays: Vec<Value<'m>>,
    strings: HashMap<String, Value<'m>>,
    values: Vec<Option<Value<'m>>>,
    /// Registers that have another value until their region ends, with the one that they had.
    replaced: Vec<(Reg, Option<Value<'m>>)>,
    /// The results of the ops that may be part of a fused multiply-add.
    contracted: HashSet<Reg>,
    /// The f32 that each such product of bf16 was rounded from.
    unrounded: HashMap<Reg, Value<'m>>,
    payloads: Payloads,
    /// With the types of its operands and results.
    tried_assembly: HashSet<(Assembly, Vec<Element>, Vec<Element>)>,
    /// Whether `Vendor::finish_accesses` is due.
    is_unfinished: bool,
}

/// Gives the module, and the kernel's name in it.
pub fn emit(kernel: &Kernel, program: &Program, gpu: Gpu, options: &Options) -> Result<(Module, String)> {
    let (chip, vendor) = (&gpu.chip, vendor::of(&gpu.chip));
    let (mut module, symbol) = (vendor.module(gpu, program)?, vendor.symbol(&kernel.name));
    let (b, mut imports) = (module.builder(), Ok(BTreeMap::new()));
    let own =
        kernel.parameters.iter().map(|own| if own.is_buffer { b.pointer(GLOBAL) } else { passed_as(b, own.element) });
    let types: Vec<_> = own.chain([b.pointer(GLOBAL); 2]).collect();
    b.define(b.void(), &symbol, &types, |function, parameters| {
        // The code object lists these names.
        let names = (0..kernel.parameters.len()).map(|number| format!("p{number}"));
        let names = names.chain(["global_scratch", "profile_scratch"].map(str::to_owned));
        parameters.iter().zip(names).for_each(|(parameter, name)| parameter.set_name(&name));
        let emitter = Emitter::new(b, program, chip, options, &*vendor, &parameters[..kernel.parameters.len()]);
        imports = emitter.kernel(function, &kernel.origin);
    });
    let emitted = Emitted { symbol, imports: imports? };
    module.verify()?;
    if !emitted.imports.is_empty() {
        libraries::link(&mut module, &emitted, program, chip, &options.device_libraries)?;
    }
    module.run_passes(PASSES)?;
    vendor.finish(&mut module, chip)?;
    Ok((module, emitted.symbol))
}

/// Launchers pass an `i1` as a byte, and a 16-bit float as its bits.
fn passed_as(b: Builder<'_>, element: Element) -> Type<'_> {
    if element.bits() < 32 { b.ty(element.in_memory().as_integer()) } else { b.ty(element) }
}

fn thread<'m>(b: Builder<'m>, vendor: &dyn Vendor, program: &Program) -> Value<'m> {
    b.attribute(vendor.thread(b), Place::Result, &[Attribute::Below(program.workgroup.threads() + 1)])
}

impl Options {
    pub(super) fn fuses(&self) -> bool {
        self.fp_fusion && !self.deterministic
    }
}

impl<'m> Emitter<'m> {
    fn new(
        b: Builder<'m>,
        program: &'m Program,
        chip: &'m Chip,
        options: &'m Options,
        vendor: &'m dyn Vendor,
        parameters: &[Value<'m>],
    ) -> Self {
        let alignment = if program.groups_waves() { PANEL_ALIGNMENT } else { 16 };
        let lds = match program.lds_bytes as usize {
            0 => b.poison(b.pointer(SHARED)),
            _ if program.has_dynamic_lds(chip) => {
                b.declare("red$lds", SHARED, b.integer(8).array(0)).aligned(alignment)
            }
            bytes => {
                b.global("red.lds", SHARED, b.poison(b.integer(8).array(bytes)), false).internal().aligned(alignment)
            }
        };
        let table = |(number, (element, values)): (usize, &(Element, Vec<u64>))| {
            b.global(&format!("red.table{number}"), GLOBAL, b.constant_array(*element, values.iter().copied()), true)
        };
        let array = |&(element, length): &(Element, u32)| b.alloca(b.ty(element).array(length as usize));
        Self {
            b,
            program,
            chip,
            options,
            parameters: parameters.to_vec(),
            imports: BTreeMap::new(),
            synchronizes: memory::synchronizes(program),
            flushes_powers: program.uses_cores() && !options.deterministic,
            loop_depth: 0,
            vendor,
            wave_start: b.and(vendor.shared_by_wave(b, thread(b, vendor, program)), program.workgroup.waves()),
            lds,
            tables: program.tables.iter().enumerate().map(table).collect(),
            arrays: program.arrays.iter().map(array).collect(),
            strings: HashMap::new(),
            values: vec![None; program.regs.len()],
            replaced: Vec::new(),
            contracted: if options.fuses() { contraction::contracted(program, chip) } else { HashSet::new() },
            unrounded: HashMap::new(),
            payloads: if chip.rounds_to_bf16 { Payloads::default() } else { Payloads::new(program) },
            tried_assembly: HashSet::new(),
            is_unfinished: false,
        }
    }

    fn kernel(mut self, function: Value<'m>, origin: &Origin) -> Result<BTreeMap<String, Import>> {
        if self.options.line_tables {
            let (file, line, _) = self.place(origin);
            self.b.start_lines(&file, line, self.vendor.holds_dwarf());
        }
        self.body(&self.program.body, origin)?;
        self.b.ret(None);
        self.b.attribute(function, Place::Function, &[Attribute::Flag("nounwind")]);
        self.vendor.frame(&self, function);
        Ok(self.imports)
    }

    pub fn threads(&self) -> u32 {
        self.program.workgroup.threads() + 1
    }

    /// The Python file, line and column, or else those in the input.
    fn place(&self, origin: &Origin) -> (String, u32, u32) {
        let position = origin.python.as_ref().or(origin.input.as_ref());
        let (file, line, column) = position.map_or(("<unknown>", 0, 0), |at| (&at.file, at.line, at.column));
        // LLVM puts the name in a comment, which a line break would end.
        (self.vendor.file_name(&file.replace(char::is_control, "?")), line, column)
    }

    fn locate(&self, origin: &Origin) {
        if self.options.line_tables {
            let (file, line, column) = self.place(origin);
            self.b.set_line(&file, line, column);
        }
    }

    fn all(&self, regs: &[Reg]) -> Result<Vec<Value<'m>>> {
        let value = |&reg: &Reg| {
            let constant = || Some(self.b.constant(self.program.element(reg), self.program.constant(reg)?));
            let unwritten = || Error::internal(format!("register {} is read before it is written", reg.0));
            self.values[reg.0 as usize].or_else(constant).ok_or_else(unwritten)
        };
        regs.iter().map(value).collect()
    }

    fn define(&mut self, regs: &[Reg], values: Vec<Value<'m>>) {
        regs.iter().zip(values).for_each(|(reg, value)| self.values[reg.0 as usize] = Some(value));
    }

    /// An instruction with no origin has that of the `outer` one.
    fn body(&mut self, body: &[Inst], outer: &Origin) -> Result<()> {
        let replaced = self.replaced.len();
        for inst in body {
            if matches!(inst.kind, Kind::Touch(_)) || !inst.regions().is_empty() {
                self.finish_accesses();
            }
            let origin = inst.origin.as_deref().unwrap_or(outer);
            self.locate(origin);
            let values = self.inst(inst, origin).map_err(|error| error.at(origin))?;
            let values = inst.results.iter().zip(values).map(|(&reg, value)| self.with_short_payload(reg, value));
            self.define(&inst.results, values.collect());
        }
        self.finish_accesses();
        self.locate(outer);
        self.replaced.drain(replaced..).rev().for_each(|(reg, value)| self.values[reg.0 as usize] = value);
        Ok(())
    }

    fn inst(&mut self, inst: &Inst, origin: &Origin) -> Result<Vec<Value<'m>>> {
        let (b, vendor, operands) = (self.b, self.vendor, self.all(&inst.operands)?);
        let result = || b.ty(self.program.element(inst.results[0])).with_lanes(inst.results.len() as u32);
        match &inst.kind {
            Kind::Pure(pure) => return Ok(b.unpack(self.pure(pure, inst, &operands)?)),
            Kind::Move(how) => return Ok(vec![self.lane_move(*how, inst.operands[0], &operands)?]),
            Kind::Load(global) => {
                let (ty, address) = (result(), self.address(*global, &operands));
                let loaded = vendor.load(self, &address, self.words(&operands[ADDRESS_OPERANDS..]));
                return Ok(b.unpack(b.bitcast(loaded, ty)));
            }
            Kind::Prefetch(global) => vendor.prefetch(b, &self.address(*global, &operands)),
            Kind::Store(global) => {
                let address = self.address(*global, &operands);
                vendor.store(self, &address, self.words(&operands[ADDRESS_OPERANDS..]));
            }
            &Kind::Atomic { global, update, ordering, scope } => {
                let (pointer, values) =
                    (self.address(global, &operands).pointer(b), operands[ADDRESS_OPERANDS..].to_vec());
                let update = Update { pointer, update, values, ordering, scope };
                match inst.results.is_empty() {
                    true => vendor.add_vector(self, update)?,
                    false => return Ok(vec![vendor.atomic(self, update)]),
                }
            }
            Kind::Fence(ordering, scope) => vendor.fence(self, *ordering, *scope),
            Kind::SharedLoad => {
                let pointer = b.gep_forwards(Element::I8, self.lds, operands[0]);
                return Ok(b.unpack(b.load(result(), pointer).aligned(result().bytes())));
            }
            Kind::SharedStore => {
                let (pointer, data) = (b.gep_forwards(Element::I8, self.lds, operands[0]), b.pack(&operands[1..]));
                b.store(data, pointer).aligned(data.ty().bytes());
            }
            &Kind::Matrix { core, are_bf8, is_last } => {
                let (factors, sums) = operands.split_at(operands.len() - inst.results.len());
                let (left, right) = factors.split_at(core.left_registers());
                let sums = vendor.multiply(b, core, are_bf8, [left, right, sums]);
                is_last.then(|| vendor.finish_product(b, core, sums[0]));
                return Ok(sums);
            }
            &Kind::MatrixLoad { is_transposed } => {
                let pairs = nvidia::load_matrices(self, operands[0], is_transposed, inst.results.len() / 2);
                return Ok(pairs
                    .into_iter()
                    .flat_map(|pair| b.unpack(b.bitcast(pair, result().with_lanes(2))))
                    .collect());
            }
            Kind::Async(step) => return Ok(nvidia::run_async(self, step, &operands, inst.results.len())),
            Kind::ArrayLoad(array) => return Ok(vec![b.load(result(), self.array_pointer(*array, operands[0]))]),
            Kind::ArrayStore(array) => _ = b.store(operands[1], self.array_pointer(*array, operands[0])),
            Kind::Touch(_) => {}
            Kind::Barrier { orders_global } => vendor.barrier(self, *orders_global),
            Kind::Assembly(assembly) => return self.inline_assembly(assembly, inst, &operands),
            Kind::Print(pieces) => self.print(pieces, &operands)?,
            Kind::Fail(message) => vendor.fail(self, message)?,
            Kind::If(arms) => return self.branch(operands[0], arms, &inst.results, origin),
            Kind::Loop(region) => return self.repeat(region, &operands, origin),
        }
        Ok(Vec::new())
    }

    /// Gives a vector if there are several results.
    fn pure(&mut self, pure: &Pure, inst: &Inst, operands: &[Value<'m>]) -> Result<Value<'m>> {
        let (b, vendor, element) = (self.b, self.vendor, self.program.element(inst.results[0]));
        let value = match pure {
            Pure::Scalar(op) => return self.scalar(op, operands, inst),
            Pure::Parameter(number) => self.parameters[*number],
            Pure::Address(number) => b.ptrtoint(self.parameters[*number], element),
            Pure::ProgramId(axis) => vendor.program_id(self, *axis),
            Pure::ProgramCount(axis) => vendor.program_count(b, *axis),
            Pure::Thread => thread(b, vendor, self.program),
            Pure::WaveStart => self.wave_start,
            Pure::Table(number) => {
                let stored = element.in_memory().as_integer();
                b.load(stored, b.gep(stored, self.tables[*number], operands[0]))
            }
            Pure::Agreed(_) => operands[0],
        };
        let is_byte_for_flag = element == Element::I1 && value.element() != element;
        Ok(if is_byte_for_flag { b.icmp(IntPredicate::Ne, value, 0) } else { b.bitcast(value, element) })
    }

    /// Lanes exchange 32 bits at a time.
    fn lane_move(&mut self, how: Move, source: Reg, operands: &[Value<'m>]) -> Result<Value<'m>> {
        let (b, element) = (self.b, operands[0].element());
        let (count, lane) = (element.bits().div_ceil(32), operands.get(1).copied());
        let whole = b.zext(b.bits_of(operands[0]), b.integer(32 * count));
        let mut words = b.unpack(b.bitcast(whole, b.integer(32).with_lanes(count)));
        for word in &mut words {
            if let Some(copy) = self.vendor.copy_to_move(self, how, *word) {
                // If the combiner takes the copy too, the two share a register.
                if element.bits() == 32 {
                    self.replaced.push((source, self.values[source.0 as usize].replace(b.bitcast(copy, element))));
                }
                *word = copy;
            }
            *word = self.vendor.move_word(self, how, *word, lane.unwrap_or(b.i32(0)))?;
        }
        let moved = b.pack(&words);
        Ok(b.bitcast(if count == 1 { b.trunc(moved, element.as_integer()) } else { moved }, b.ty(element)))
    }
}
