//! The tile IR as text, for people and tests. Origins are left out.

use super::{Access, Accuracy, AtomicUpdate, Block, Element, Eviction, Kernel, Op, OpKind, PrintPiece, ScalarOp};
use super::{Cache, Type, Value};
use std::fmt::{Display, Formatter, Result};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for Element {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        self.shape.iter().try_for_each(|extent| write!(f, "{extent}x"))?;
        self.element.fmt(f)
    }
}

impl Display for ScalarOp {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let mark = |accuracy: &Accuracy| match accuracy {
            Accuracy::Full => "",
            Accuracy::Triton => ".afn",
            Accuracy::Unfused => ".unfused",
        };
        match self {
            Self::Binary(binary, accuracy) => write!(f, "{}{}", binary.name(), mark(accuracy)),
            Self::Math(math, accuracy) => write!(f, "{}{}", math.name(), mark(accuracy)),
            Self::NegF => write!(f, "negf"),
            Self::MulHighUI => write!(f, "mulhighui"),
            Self::CmpI(predicate) => write!(f, "cmpi {}", predicate.name()),
            Self::CmpF(predicate) => write!(f, "cmpf {}", predicate.name()),
            Self::Select => write!(f, "select"),
            Self::Cast(cast) => write!(f, "{}", cast.name()),
            Self::ToFp8(fp8) => write!(f, "to {fp8:?}"),
            Self::FromFp8(fp8) => write!(f, "from {fp8:?}"),
            Self::Call(name) => write!(f, "call {name:?}"),
        }
    }
}

impl Display for Access {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if let Some(buffer) = self.buffer {
            write!(f, "parameter{buffer}")?;
        }
        let caching = caching(self.volatile, self.cache, self.eviction, self.streamed);
        write!(f, "[{} * {}]{}{caching}", self.offset, self.scale, optional("mask", self.mask))
    }
}

impl Display for AtomicUpdate {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        if let Self::CompareExchange { .. } = self { f.write_str("CompareExchange") } else { write!(f, "{self:?}") }
    }
}

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let parameters = list(self.parameters.iter().map(|parameter| {
            let divisibility = optional("divisible by", Some(parameter.divisibility).filter(|&by| by > 1));
            format!("{}{}{divisibility}", if parameter.is_buffer { "*" } else { "" }, parameter.spelling)
        }));
        write!(f, "kernel {}({parameters})", self.name)?;
        self.write_block(f, &self.body, 0)?;
        writeln!(f)
    }
}

impl Kernel {
    fn write_block(&self, f: &mut Formatter<'_>, block: &Block, indent: usize) -> Result {
        if !block.arguments.is_empty() {
            write!(f, " |{}|", self.typed(&block.arguments))?;
        }
        writeln!(f, " {{")?;
        for op in &block.ops {
            write!(f, "{:indent$}  ", "")?;
            if !op.results.is_empty() {
                write!(f, "{} = ", self.typed(&op.results))?;
            }
            f.write_str(&self.head(op))?;
            op.kind.blocks().into_iter().try_for_each(|block| self.write_block(f, block, indent + 2))?;
            writeln!(f)?;
        }
        if !block.yields.is_empty() {
            writeln!(f, "{:indent$}  yield {}", "", list(&block.yields))?;
        }
        write!(f, "{:indent$}}}", "")
    }

    fn typed(&self, values: &[Value]) -> String {
        list(values.iter().map(|&value| format!("{value}: {}", self.type_of(value))))
    }

    /// The op without its results and blocks.
    pub(super) fn head(&self, op: &Op) -> String {
        use OpKind::*;
        let number =
            |&bits: &u64| op.results.first().map_or(String::new(), |&own| number(self.type_of(own).element, bits));
        let viewed = |source: &Value, axes: &[Option<usize>]| {
            format!("{source}[{}]", list(axes.iter().map(|axis| axis.map_or("_".into(), |axis| axis.to_string()))))
        };
        match &op.kind {
            Constant(bits) => format!("constant {}", number(bits)),
            Table(all) => format!("table [{}]", list(all.iter().map(number))),
            Parameter(number) => format!("parameter{number}"),
            ProgramId(axis) => format!("program_id {axis}"),
            ProgramCount(axis) => format!("program_count {axis}"),
            Iota { axis } => format!("iota {axis}"),
            Apply { op, operands } => format!("{op} {}", list(operands)),
            Map { operands, .. } => format!("map {}", list(operands)),
            Assembly { assembly, operands } => format!("assembly {:?} {}", assembly.text, list(operands)),
            View { source, axes } => format!("view {}", viewed(source, axes)),
            Reshape(source) => format!("reshape {source}"),
            Hint { source, axes } => {
                let claims = axes.iter().map(|axis| {
                    format!(
                        "multiple of {} contiguous {} constant {}",
                        axis.divisibility, axis.contiguity, axis.constancy
                    )
                });
                format!("hint {source} [{}]", list(claims))
            }
            Dot(dot) => format!("dot {}, {} from {} {:?}", dot.left, dot.right, dot.start, dot.precision),
            Prefetch { access, element } => format!("prefetch {element} {access}"),
            Fetch { access, ring, slot } => format!("fetch {access} to ring{}[{slot} of {}]", ring.number, ring.slots),
            Fetched { ring, slot } => format!("fetched ring{}[{slot}]", ring.number),
            Pace(pace) => format!("pace {pace:?}"),
            Slice { source, axis, index } => format!("slice {source} axis {axis} at {index}"),
            Gather { source, indices } => format!("gather {source}[{}]", list(indices)),
            Reduce { inputs, axis, .. } => format!("reduce {} axis {axis}", list(inputs)),
            Scan { inputs, axis, reverse, .. } => {
                format!("scan {} axis {axis}{}", list(inputs), if *reverse { " reverse" } else { "" })
            }
            Fold { inputs, start, trips, .. } => {
                let inputs = list(inputs.iter().map(|(source, axes)| viewed(source, axes)));
                format!("fold {inputs} from {start} trips {trips}")
            }
            Load { access, other } => format!("load {access}{}", optional("other", *other)),
            Store { access, value } => format!("store {value} to {access}"),
            Atomic { access, update, value, ordering, scope } => {
                let update = match update {
                    AtomicUpdate::CompareExchange { expected } => format!("{update} {expected},"),
                    update => update.to_string(),
                };
                format!("atomic {update} {value} to {access} {ordering:?} {scope:?}")
            }
            Barrier => "barrier".into(),
            Assert { condition, message } => format!("assert {condition}, {message:?}"),
            Print { pieces, mask } => {
                let pieces = list(pieces.iter().map(|piece| match piece {
                    PrintPiece::Text(text) => format!("{text:?}"),
                    PrintPiece::Number(value, style) => format!("{value} {style:?}"),
                }));
                format!("print {pieces}{}", optional("mask", *mask))
            }
            Assume(condition) => format!("assume {condition}"),
            If { condition, .. } => format!("if {condition}"),
            For { lower, upper, step, starts, schedule, .. } => {
                let unroll = optional("unroll", schedule.unroll) + &optional("stages", schedule.stages);
                format!("for {lower} to {upper} step {step}{unroll} from ({})", list(starts))
            }
            While { starts, .. } => format!("while from ({})", list(starts)),
        }
    }
}

/// A float is shown by its bits.
pub fn number(element: Element, bits: u64) -> String {
    match element {
        Element::I1 => (bits != 0).to_string(),
        _ if element.is_float() => format!("{bits:#x}"),
        _ => element.signed(bits).to_string(),
    }
}

pub fn caching(volatile: bool, cache: Cache, eviction: Eviction, streamed: Option<[u64; 2]>) -> String {
    let words = [
        flag("volatile", volatile),
        flag(&format!(".{}", cache.name()), cache != Cache::Default),
        flag("evict first", eviction == Eviction::First),
        flag("evict last", eviction == Eviction::Last),
        optional("streamed in grids of", streamed.map(|[least, most]| format!("{least}..{most}"))),
    ];
    words.concat()
}

pub fn flag(word: &str, is_set: bool) -> String {
    if is_set { format!(" {word}") } else { String::new() }
}

pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub fn optional(label: &str, item: Option<impl Display>) -> String {
    item.map_or_else(String::new, |item| format!(" {label} {item}"))
}
