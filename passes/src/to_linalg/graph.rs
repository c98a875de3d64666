//! MLIR ops as plain Rust data. The conversion reads one such graph and writes another.

use std::borrow::Cow;
use std::fmt;
use std::rc::Rc;

use crate::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value(pub u32);

/// A location, by its number in the importer's table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place(pub u32);

/// Empty for a scalar.
pub type Shape = Rc<[i64]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    F16,
    BF16,
    F32,
    F64,
    E4M3Fn,
    E5M2,
    E4M3Fnuz,
    E5M2Fnuz,
    E4M3B11Fnuz,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int(u32),
    Index,
    Float(Float),
    /// With a tensor as its pointee, a block pointer.
    Pointer(Rc<Type>),
    Descriptor {
        block: Rc<Type>,
        unsigned: bool,
    },
    Tensor(Shape, Rc<Type>),
    /// Any other type, in MLIR's syntax.
    Spelled(Rc<str>),
}

pub const I1: Type = Type::Int(1);
pub const I8: Type = Type::Int(8);
pub const I32: Type = Type::Int(32);
pub const I64: Type = Type::Int(64);
pub const F16: Type = Type::Float(Float::F16);
pub const F32: Type = Type::Float(Float::F32);
pub const F64: Type = Type::Float(Float::F64);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attribute {
    /// Sign-extended, so a true `i1` is -1.
    Integer(i64, Type),
    /// The bits of an `f64` that holds the value.
    Float(u64, Type),
    Text(Rc<str>),
    Symbol(Rc<str>),
    /// An `array<i32>`.
    Integers(Rc<[i64]>),
    /// A dense tensor whose elements are all this one. Only read, never written.
    Splat(Rc<Attribute>),
    /// In MLIR's syntax.
    Spelled(Rc<str>),
    /// An attribute of the input, by its number in the importer's table.
    Imported(usize),
}

/// Why an op must stay when its results are unused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    None,
    /// It writes this buffer, and is needed if the buffer is.
    Fills(Value),
    Always,
}

pub type Name = Cow<'static, str>;

#[derive(Clone, Debug)]
pub struct Op {
    pub name: Name,
    pub operands: Vec<Value>,
    pub results: Vec<Value>,
    pub attributes: Vec<(Name, Attribute)>,
    /// One block for each region, or `None` for a region with no block.
    pub regions: Vec<Option<Block>>,
    pub effect: Effect,
    pub place: Place,
}

/// The terminator is the last op.
#[derive(Clone, Debug, Default)]
pub struct Block {
    pub arguments: Vec<Value>,
    pub ops: Vec<Op>,
}

/// A block, and the type of each value by its number.
#[derive(Debug, Default)]
pub struct Graph {
    pub body: Block,
    pub types: Vec<Type>,
}

impl Value {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl Float {
    const NAMES: [(Self, &'static str); 9] = [
        (Self::F16, "f16"),
        (Self::BF16, "bf16"),
        (Self::F32, "f32"),
        (Self::F64, "f64"),
        (Self::E4M3Fn, "f8E4M3FN"),
        (Self::E5M2, "f8E5M2"),
        (Self::E4M3Fnuz, "f8E4M3FNUZ"),
        (Self::E5M2Fnuz, "f8E5M2FNUZ"),
        (Self::E4M3B11Fnuz, "f8E4M3B11FNUZ"),
    ];

    pub fn from_name(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|entry| entry.1 == name).map(|entry| entry.0)
    }
}

impl Type {
    pub fn tensor(shape: &[i64], element: &Type) -> Self {
        Self::Tensor(shape.into(), Rc::new(element.clone()))
    }

    pub fn spelled(text: impl AsRef<str>) -> Self {
        Self::Spelled(text.as_ref().into())
    }

    pub fn shape(&self) -> Shape {
        match self {
            Self::Tensor(shape, _) => shape.clone(),
            _ => Rc::new([]),
        }
    }

    pub fn element(&self) -> &Type {
        match self {
            Self::Tensor(_, element) => element,
            scalar => scalar,
        }
    }

    /// What a pointer, or each pointer of a tensor, points at. For a descriptor, its block.
    pub fn pointee(&self) -> Option<&Type> {
        match self.element() {
            Self::Pointer(pointee) | Self::Descriptor { block: pointee, .. } => Some(pointee),
            _ => None,
        }
    }

    /// Whether this is a block pointer or a descriptor.
    pub fn is_block(&self) -> bool {
        matches!(self.pointee(), Some(Self::Tensor(..)))
    }

    /// The type that stands for this element in memory and in the output: a pointer is its address.
    pub fn stored(&self) -> Type {
        if self.pointee().is_some() { I64 } else { self.element().clone() }
    }

    /// The width of an element.
    pub fn bits(&self) -> u32 {
        match self.element() {
            Self::Int(bits) => *bits,
            Self::Float(Float::F16 | Float::BF16) => 16,
            Self::Float(Float::F32) => 32,
            Self::Float(Float::F64) => 64,
            Self::Float(_) => 8,
            _ => 64,
        }
    }

    pub fn bytes(&self) -> i64 {
        self.bits().div_ceil(8).next_power_of_two().into()
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Int(_) | Self::Index)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float(_))
    }

    pub fn is_fp8(&self) -> bool {
        self.is_float() && self.bits() == 8
    }

    pub fn is_tensor(&self) -> bool {
        matches!(self, Self::Tensor(..))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(bits) => write!(f, "i{bits}"),
            Self::Index => f.write_str("index"),
            Self::Float(float) => f.write_str(Float::NAMES[*float as usize].1),
            Self::Pointer(pointee) => write!(f, "!tt.ptr<{pointee}>"),
            Self::Descriptor { block, .. } => write!(f, "!tt.tensordesc<{block}>"),
            Self::Tensor(shape, element) => write!(f, "tensor<{}{element}>", dimensions(shape)),
            Self::Spelled(text) => f.write_str(text),
        }
    }
}

/// MLIR's mark for an extent, offset or stride that is known only at run time.
pub const DYNAMIC: i64 = i64::MIN;

/// A number as a shaped type spells it.
pub fn spell_number(number: i64) -> String {
    if number == DYNAMIC { "?".into() } else { number.to_string() }
}

/// The `8x?x` of a shaped type.
pub fn dimensions(shape: &[i64]) -> String {
    shape.iter().map(|&extent| spell_number(extent) + "x").collect()
}

pub fn comma_separated(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn function_type(inputs: &[Type], results: &[Type]) -> String {
    format!("({}) -> ({})", comma_separated(inputs), comma_separated(results))
}

impl Attribute {
    pub fn spelled(text: impl AsRef<str>) -> Self {
        Self::Spelled(text.as_ref().into())
    }

    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn unit() -> Self {
        Self::spelled("unit")
    }

    /// An `array<i64>`.
    pub fn longs(numbers: &[i64]) -> Self {
        let colon = if numbers.is_empty() { "" } else { ": " };
        Self::spelled(format!("array<i64{colon}{}>", comma_separated(numbers)))
    }
}

impl Op {
    pub fn new(name: impl Into<Name>, operands: &[Value]) -> Self {
        Self {
            name: name.into(),
            operands: operands.to_vec(),
            results: Vec::new(),
            attributes: Vec::new(),
            regions: Vec::new(),
            effect: Effect::None,
            place: Place::default(),
        }
    }

    pub fn with(mut self, name: &'static str, attribute: Attribute) -> Self {
        self.attributes.push((name.into(), attribute));
        self
    }

    pub fn with_some(self, name: &'static str, attribute: Option<Attribute>) -> Self {
        match attribute {
            Some(attribute) => self.with(name, attribute),
            None => self,
        }
    }

    /// Says how many operands each of the op's operand groups has.
    pub fn with_segments(self, sizes: &[usize]) -> Self {
        self.with("operandSegmentSizes", Attribute::Integers(sizes.iter().map(|&size| size as i64).collect()))
    }

    pub fn with_block(mut self, block: Block) -> Self {
        self.regions.push(Some(block));
        self
    }

    pub fn with_effect(mut self, effect: Effect) -> Self {
        self.effect = effect;
        self
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|entry| entry.0 == name).map(|entry| &entry.1)
    }

    pub fn optional_integer(&self, name: &str) -> Option<i64> {
        match self.attribute(name)? {
            Attribute::Integer(integer, _) => Some(*integer),
            _ => None,
        }
    }

    pub fn integer(&self, name: &str) -> Result<i64> {
        self.optional_integer(name).ok_or_else(|| self.lacks(name))
    }

    /// False if the attribute is missing.
    pub fn flag(&self, name: &str) -> bool {
        self.optional_integer(name).is_some_and(|integer| integer != 0)
    }

    /// Empty if the attribute is missing.
    pub fn integers(&self, name: &str) -> &[i64] {
        match self.attribute(name) {
            Some(Attribute::Integers(integers)) => integers,
            _ => &[],
        }
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        match self.attribute(name) {
            Some(Attribute::Text(text) | Attribute::Symbol(text)) => Ok(text),
            _ => Err(self.lacks(name)),
        }
    }

    fn lacks(&self, name: &str) -> Error {
        Error::invalid(format!("'{}' lacks a valid '{name}' attribute", self.name))
    }

    pub fn block(&self, region: usize) -> Result<&Block> {
        let block = self.regions.get(region).and_then(Option::as_ref);
        block.ok_or_else(|| Error::invalid(format!("'{}' has an empty region", self.name)))
    }

    /// Whether this is the `scf.for` that a scan became.
    pub fn is_scan_loop(&self) -> bool {
        self.attribute("red.scan_axis").is_some()
    }

    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.regions.iter().flatten()
    }
}

impl Block {
    /// The operands of the terminator.
    pub fn yields(&self) -> &[Value] {
        self.ops.last().map_or(&[], |terminator| &terminator.operands)
    }

    /// The ops before the terminator.
    pub fn work(&self) -> &[Op] {
        self.ops.split_last().map_or(&[], |(_, work)| work)
    }

    /// Visits every op, nested ones too, each before those inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Op)) {
        for op in &self.ops {
            visit(op);
            op.blocks().for_each(|block| block.walk(visit));
        }
    }

    /// Whether `test` holds for an op of this block, or one nested there.
    pub fn any(&self, test: &impl Fn(&Op) -> bool) -> bool {
        self.ops.iter().any(|op| test(op) || op.blocks().any(|block| block.any(test)))
    }
}

impl Graph {
    pub fn type_of(&self, value: Value) -> &Type {
        &self.types[value.index()]
    }
}
