//! Writes one function in MLIR's LLVM dialect.

use std::collections::HashMap;
use std::fmt::{self, Display, Write as _};

use super::jit::{ENTRY_NAME, Symbol};
use super::lower::MOST_LANE_BITS;
use crate::tile::Element;

/// A scalar, or a vector of several lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ty {
    pub element: Element,
    pub lanes: u32,
}

/// A value of the function. A scalar among vectors stands for the same value in every lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ssa {
    id: u32,
    pub ty: Ty,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pointer(u32);

pub(super) struct Label {
    id: u32,
    pub arguments: Vec<Ssa>,
}

/// A loop that has been begun and not yet ended.
pub(super) struct Loop {
    /// Missing if there is one trip.
    head: Option<Label>,
    trips: u64,
    pub counter: Ssa,
    pub carried: Vec<Ssa>,
}

/// The parameters of `host::Entry`.
pub(super) const FRAME: Pointer = Pointer(0);
pub(super) const SCRATCH: Pointer = Pointer(1);
pub(super) const ARGUMENTS: Pointer = Pointer(2);
pub(super) const GRID: Pointer = Pointer(3);
pub(super) const FAILED: Pointer = Pointer(4);

/// An argument of a call.
#[derive(Clone, Copy)]
pub(super) enum Operand {
    Value(Ssa),
    Pointer(Pointer),
}

#[derive(Default)]
pub(super) struct Builder {
    globals: String,
    /// Constants and stack slots, which precede all else.
    prologue: String,
    body: String,
    names: u32,
    constants: HashMap<(Ty, u64), Ssa>,
    known: HashMap<Ssa, u64>,
    lane_slots: Vec<Pointer>,
    symbols: Vec<Symbol>,
}

impl Ty {
    pub const I1: Self = Self::scalar(Element::I1);
    pub const I32: Self = Self::scalar(Element::I32);
    pub const I64: Self = Self::scalar(Element::I64);

    pub const fn scalar(element: Element) -> Self {
        Self { element, lanes: 1 }
    }

    /// The type that holds a tile's elements. The 16-bit floats travel as their bits.
    pub fn holding(element: Element, lanes: u32) -> Self {
        Self { element: if element.bits() == 16 { Element::I16 } else { element }, lanes }
    }

    pub fn with(self, element: Element) -> Self {
        Self { element, ..self }
    }

    pub fn with_lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    /// The type in memory, where an `I1` takes a byte.
    pub fn in_memory(self) -> Self {
        if self.element == Element::I1 { self.with(Element::I8) } else { self }
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (kind, bits) = (if self.element.is_float() { 'f' } else { 'i' }, self.element.bits());
        if self.lanes == 1 { write!(f, "{kind}{bits}") } else { write!(f, "vector<{}x{kind}{bits}>", self.lanes) }
    }
}

impl Display for Ssa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%v{}", self.id)
    }
}

impl Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%p{}", self.0)
    }
}

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn types(values: &[Ssa]) -> String {
    list(values.iter().map(|value| value.ty))
}

fn literal(element: Element, bits: u64) -> String {
    if element.is_float() { format!("{bits:#x}") } else { bits.to_string() }
}

fn successor(label: &Label, values: &[Ssa]) -> String {
    if values.is_empty() {
        format!("^b{}", label.id)
    } else {
        format!("^b{}({} : {})", label.id, list(values), types(values))
    }
}

/// The widest of these values' lane counts.
pub(super) fn widest(values: &[Ssa]) -> u32 {
    values.iter().map(|value| value.ty.lanes).max().unwrap_or(1)
}

impl Builder {
    fn name(&mut self) -> u32 {
        self.names += 1;
        FAILED.0 + self.names
    }

    pub fn line(&mut self, text: fmt::Arguments) {
        let _ = writeln!(self.body, "  {text}");
    }

    pub fn define(&mut self, ty: Ty, text: fmt::Arguments) -> Ssa {
        let result = Ssa { id: self.name(), ty };
        self.line(format_args!("{result} = {text}"));
        result
    }

    fn define_pointer(&mut self, text: fmt::Arguments) -> Pointer {
        let result = Pointer(self.name());
        self.line(format_args!("{result} = {text}"));
        result
    }

    /// The module's text, and the functions that it calls.
    pub fn finish(self, argument_bytes: usize) -> (String, Vec<Symbol>) {
        let Self { globals, prologue, body, symbols, .. } = self;
        // This lets LLVM read a buffer's bounds once, before the loops.
        let readable = match argument_bytes {
            0 => String::new(),
            bytes => format!(", llvm.align = 8 : i64, llvm.dereferenceable = {bytes} : i64"),
        };
        let text = format!(
            "#as_written = #llvm.loop_annotation<disableNonforced = true, isVectorized = true, unroll = <disable = true>>\n\
             {globals}llvm.func @{ENTRY_NAME}({FRAME}: !llvm.ptr, {SCRATCH}: !llvm.ptr {{llvm.noalias}}, \
             {ARGUMENTS}: !llvm.ptr {{llvm.noalias{readable}}}, {GRID}: !llvm.ptr {{llvm.noalias}}, {FAILED}: !llvm.ptr) -> i32 \
             attributes {{no_inline}} {{\n{prologue}{body}}}\n"
        );
        (text, symbols)
    }

    /// These bits in every lane.
    pub fn constant(&mut self, ty: Ty, bits: u64) -> Ssa {
        let bits = bits & (u64::MAX >> (u64::BITS - ty.element.bits()));
        if let Some(&constant) = self.constants.get(&(ty, bits)) {
            return constant;
        }
        let text = literal(ty.element, bits);
        let constant = self.define_constant(ty, &if ty.lanes == 1 { text } else { format!("dense<{text}>") });
        self.constants.insert((ty, bits), constant);
        self.known.insert(constant, bits);
        constant
    }

    fn define_constant(&mut self, ty: Ty, text: &str) -> Ssa {
        let result = Ssa { id: self.name(), ty };
        let _ = writeln!(self.prologue, "  {result} = llvm.mlir.constant({text} : {ty}) : {ty}");
        result
    }

    pub fn constant_lanes(&mut self, element: Element, lanes: &[u64]) -> Ssa {
        if lanes.iter().all(|&bits| bits == lanes[0]) {
            return self.constant(Ty::scalar(element), lanes[0]);
        }
        let kept = u64::MAX >> (u64::BITS - element.bits());
        let text = format!("dense<[{}]>", list(lanes.iter().map(|&bits| literal(element, bits & kept))));
        self.define_constant(Ty { element, lanes: lanes.len() as u32 }, &text)
    }

    pub fn i64(&mut self, value: u64) -> Ssa {
        self.constant(Ty::I64, value)
    }

    pub fn f32(&mut self, value: f32) -> Ssa {
        self.constant(Ty::scalar(Element::F32), value.to_bits().into())
    }

    /// The bits of a constant, zero-extended.
    pub fn known(&self, value: Ssa) -> Option<u64> {
        self.known.get(&value).copied()
    }

    /// Makes a scalar a vector. A vector stays as it is.
    pub fn splat(&mut self, value: Ssa, lanes: u32) -> Ssa {
        if value.ty.lanes >= lanes {
            return value;
        }
        let ty = value.ty.with_lanes(lanes);
        if let Some(bits) = self.known(value) {
            return self.constant(ty, bits);
        }
        let empty = self.constant(ty, 0);
        let first = self.insert(empty, 0, value);
        self.shuffle(first, &vec![0; lanes as usize])
    }

    pub fn insert(&mut self, vector: Ssa, lane: u32, value: Ssa) -> Ssa {
        let lane = self.i64(lane.into());
        self.define(vector.ty, format_args!("llvm.insertelement {value}, {vector}[{lane} : i64] : {}", vector.ty))
    }

    pub fn extract(&mut self, vector: Ssa, lane: u32) -> Ssa {
        if vector.ty.lanes == 1 {
            return vector;
        }
        let (lane, ty) = (self.i64(lane.into()), vector.ty);
        self.define(ty.with_lanes(1), format_args!("llvm.extractelement {vector}[{lane} : i64] : {ty}"))
    }

    pub fn shuffle(&mut self, vector: Ssa, lanes: &[u32]) -> Ssa {
        if vector.ty.lanes == 1 || lanes.len() == 1 {
            return self.extract(vector, lanes[0]);
        }
        let ty = vector.ty.with_lanes(lanes.len() as u32);
        self.define(ty, format_args!("llvm.shufflevector {vector}, {vector} [{}] : {}", list(lanes), vector.ty))
    }

    fn alike(&mut self, values: &[Ssa]) -> Vec<Ssa> {
        values.iter().map(|&value| self.splat(value, widest(values))).collect()
    }

    /// An op whose operands and result have one type. `name` follows `llvm.`.
    pub fn op(&mut self, name: &str, operands: &[Ssa]) -> Ssa {
        self.op_with(name, operands, "")
    }

    pub fn op_with(&mut self, name: &str, operands: &[Ssa], properties: &str) -> Ssa {
        let operands = self.alike(operands);
        let (ty, values, types) = (operands[0].ty, list(&operands), types(&operands));
        self.define(ty, format_args!("\"llvm.{name}\"({values}) {properties} : ({types}) -> {ty}"))
    }

    /// An intrinsic that the dialect has no op for.
    pub fn intrinsic(&mut self, name: &str, operands: &[Ssa]) -> Ssa {
        let operands = self.alike(operands);
        let (ty, values, types) = (operands[0].ty, list(&operands), types(&operands));
        self.define(ty, format_args!("llvm.call_intrinsic \"llvm.{name}\"({values}) : ({types}) -> {ty}"))
    }

    /// An op of a value and a constant of its type.
    pub fn op_constant(&mut self, name: &str, value: Ssa, bits: u64) -> Ssa {
        let constant = self.constant(value.ty, bits);
        self.op(name, &[value, constant])
    }

    pub fn compare(&mut self, predicate: &str, left: Ssa, right: Ssa) -> Ssa {
        let both = self.alike(&[left, right]);
        let (ty, name) = (both[0].ty, if left.ty.element.is_float() { "fcmp" } else { "icmp" });
        self.define(ty.with(Element::I1), format_args!("llvm.{name} \"{predicate}\" {} : {ty}", list(&both)))
    }

    pub fn compare_constant(&mut self, predicate: &str, value: Ssa, bits: u64) -> Ssa {
        let constant = self.constant(value.ty, bits);
        self.compare(predicate, value, constant)
    }

    pub fn select(&mut self, condition: Ssa, then: Ssa, otherwise: Ssa) -> Ssa {
        let lanes = widest(&[condition, then, otherwise]);
        let (then, otherwise) = (self.splat(then, lanes), self.splat(otherwise, lanes));
        let (test, ty) = (condition.ty, then.ty);
        self.define(ty, format_args!("llvm.select {condition}, {then}, {otherwise} : {test}, {ty}"))
    }

    pub fn cast(&mut self, name: &str, value: Ssa, element: Element) -> Ssa {
        if value.ty.element == element {
            return value;
        }
        let ty = value.ty.with(element);
        self.define(ty, format_args!("llvm.{name} {value} : {} to {ty}", value.ty))
    }

    /// A mask's lanes as the low bits of an `i64`.
    pub fn mask_bits(&mut self, mask: Ssa, lanes: u32) -> Ssa {
        let mask = self.splat(mask, lanes);
        if lanes == 1 {
            return self.cast("zext", mask, Element::I64);
        }
        let packed = self.define(Ty::I64, format_args!("llvm.bitcast {mask} : {} to i{lanes}", mask.ty));
        self.define(Ty::I64, format_args!("llvm.zext {packed} : i{lanes} to i64"))
    }

    pub fn all(&mut self, mask: Ssa) -> Ssa {
        if mask.ty.lanes == 1 {
            return mask;
        }
        let bits = self.mask_bits(mask, mask.ty.lanes);
        self.compare_constant("eq", bits, (1 << mask.ty.lanes) - 1)
    }

    pub fn stack_slot(&mut self, bytes: usize) -> Pointer {
        let (size, slot) = (self.i64(bytes as u64), Pointer(self.name()));
        let _ = writeln!(self.prologue, "  {slot} = llvm.alloca {size} x i8 {{alignment = 32}} : (i64) -> !llvm.ptr");
        slot
    }

    /// A stack slot for an `i64`, which is 0 when the program starts.
    pub fn zeroed_word(&mut self) -> Pointer {
        let (slot, zero) = (self.stack_slot(size_of::<u64>()), self.i64(0));
        let _ = writeln!(self.prologue, "  llvm.store {zero}, {slot} : i64, !llvm.ptr");
        slot
    }

    /// Stack slot `number`, of a few that all code shares. Each holds any vector.
    pub fn lane_slot(&mut self, number: usize) -> Pointer {
        while self.lane_slots.len() <= number {
            let slot = self.stack_slot(size_of::<u64>() << MOST_LANE_BITS);
            self.lane_slots.push(slot);
        }
        self.lane_slots[number]
    }

    /// Constant memory that holds `values`.
    pub fn table(&mut self, element: Element, values: &[u64]) -> Pointer {
        let (table, ty, count) = (Pointer(self.name()), Ty::scalar(element.as_integer()).in_memory(), values.len());
        let _ = writeln!(
            self.globals,
            "llvm.mlir.global private constant @table{}(dense<[{}]> : tensor<{count}x{ty}>) : !llvm.array<{count} x {ty}>",
            table.0,
            list(values)
        );
        let _ = writeln!(self.prologue, "  {table} = llvm.mlir.addressof @table{} : !llvm.ptr", table.0);
        table
    }

    pub fn pointer(&mut self, address: Ssa) -> Pointer {
        self.define_pointer(format_args!("llvm.inttoptr {address} : i64 to !llvm.ptr"))
    }

    /// Steps over `count` elements.
    pub fn advance(&mut self, base: Pointer, count: Ssa, element: Element) -> Pointer {
        let ty = Ty::scalar(element).in_memory();
        self.define_pointer(format_args!("llvm.getelementptr {base}[{count}] : (!llvm.ptr, i64) -> !llvm.ptr, {ty}"))
    }

    pub fn advance_bytes(&mut self, base: Pointer, bytes: usize) -> Pointer {
        let bytes = self.i64(bytes as u64);
        self.advance(base, bytes, Element::I8)
    }

    pub fn load(&mut self, pointer: Pointer, ty: Ty) -> Ssa {
        self.load_as("", pointer, ty)
    }

    /// `manner` is empty or `volatile`.
    pub fn load_as(&mut self, manner: &str, pointer: Pointer, ty: Ty) -> Ssa {
        let stored = ty.in_memory();
        let value =
            self.define(stored, format_args!("llvm.load {manner} {pointer} {{alignment = 1}} : !llvm.ptr -> {stored}"));
        if stored == ty { value } else { self.compare_constant("ne", value, 0) }
    }

    pub fn store(&mut self, pointer: Pointer, value: Ssa) {
        self.store_as("", pointer, value);
    }

    pub fn store_as(&mut self, manner: &str, pointer: Pointer, value: Ssa) {
        let value = self.cast("zext", value, value.ty.in_memory().element);
        self.line(format_args!("llvm.store {manner} {value}, {pointer} {{alignment = 1}} : {}, !llvm.ptr", value.ty));
    }

    pub fn store_masked(&mut self, pointer: Pointer, vector: Ssa, mask: Ssa) {
        let mask = self.splat(mask, vector.ty.lanes);
        let types = types(&[vector, mask]);
        self.line(format_args!(
            "llvm.intr.masked.store {vector}, {pointer}, {mask} {{alignment = 1 : i32}} : {types} into !llvm.ptr"
        ));
    }

    /// The same integer scalar, which LLVM must take as made here.
    pub fn opaque(&mut self, value: Ssa) -> Ssa {
        let ty = value.ty;
        self.define(ty, format_args!("llvm.inline_asm has_side_effects \"\", \"=r,0\" {value} : ({ty}) -> {ty}"))
    }

    /// Calls the function of this process at `address`.
    pub fn call(&mut self, address: *const (), operands: &[Operand], result: Ty) -> Ssa {
        let (values, types): (Vec<_>, Vec<_>) = operands
            .iter()
            .map(|operand| match operand {
                Operand::Value(value) => (value.to_string(), value.ty.to_string()),
                Operand::Pointer(pointer) => (pointer.to_string(), "!llvm.ptr".to_owned()),
            })
            .unzip();
        let (address, signature) = (address as usize, format!("({}) -> {result}", list(types)));
        let number = self.symbols.iter().position(|symbol| symbol.address == address).unwrap_or(self.symbols.len());
        let name = format!("host{number}");
        if number == self.symbols.len() {
            let _ = writeln!(self.globals, "llvm.func @{name}{signature}");
            self.symbols.push(Symbol { name: name.clone(), address });
        }
        self.define(result, format_args!("llvm.call @{name}({}) : {signature}", list(values)))
    }

    pub fn label(&mut self, types: impl IntoIterator<Item = Ty>) -> Label {
        let arguments = types.into_iter().map(|ty| Ssa { id: self.name(), ty }).collect();
        Label { id: self.name(), arguments }
    }

    pub fn enter(&mut self, label: &Label) {
        let arguments = list(label.arguments.iter().map(|argument| format!("{argument}: {}", argument.ty)));
        let _ = writeln!(self.body, "^b{}({arguments}):", label.id);
    }

    fn passed(&mut self, label: &Label, values: &[Ssa]) -> String {
        let values: Vec<_> = values.iter().zip(&label.arguments).map(|(&v, to)| self.splat(v, to.ty.lanes)).collect();
        successor(label, &values)
    }

    pub fn jump(&mut self, label: &Label, values: &[Ssa]) {
        let target = self.passed(label, values);
        self.line(format_args!("llvm.br {target}"));
    }

    /// Ends a trip of the loop that begins at `label`.
    pub fn jump_back(&mut self, label: &Label, values: &[Ssa]) {
        let target = self.passed(label, values);
        self.line(format_args!("llvm.br {target} {{loop_annotation = #as_written}}"));
    }

    /// Goes on if `condition` holds, and else leaves for `label`. `odds` weighs the two.
    pub fn proceed_if(&mut self, condition: Ssa, odds: Odds, label: &Label, values: &[Ssa]) {
        let (target, next) = (self.passed(label, values), self.label([]));
        let weights = match odds {
            Odds::Even => "",
            Odds::Likely => " weights([2000, 1])",
            Odds::Unlikely => " weights([1, 2000])",
        };
        self.line(format_args!("llvm.cond_br {condition}{weights}, ^b{}, {target}", next.id));
        self.enter(&next);
    }

    /// Begins a loop of at least one trip, so its values are still visible after it.
    pub fn begin_loop(&mut self, trips: u64, starts: &[Ssa]) -> Loop {
        let zero = self.i64(0);
        if trips == 1 {
            return Loop { head: None, trips, counter: zero, carried: starts.to_vec() };
        }
        let starts = [&[zero], starts].concat();
        let head = self.label(starts.iter().map(|start| start.ty));
        self.jump(&head, &starts);
        self.enter(&head);
        Loop { counter: head.arguments[0], carried: head.arguments[1..].to_vec(), head: Some(head), trips }
    }

    pub fn end_loop(&mut self, open: Loop, carried: &[Ssa]) {
        let Some(head) = open.head else { return };
        let next = self.op_constant("add", open.counter, 1);
        let more = self.compare_constant("ne", next, open.trips);
        let (back, exit) = (self.passed(&head, &[&[next], carried].concat()), self.label([]));
        self.line(format_args!("llvm.cond_br {more}, {back}, ^b{} {{loop_annotation = #as_written}}", exit.id));
        self.enter(&exit);
    }
}

/// How likely a branch's condition is to hold.
#[derive(Clone, Copy)]
pub(super) enum Odds {
    Even,
    Likely,
    Unlikely,
}
