//! MLIR's diagnostics as plain data, and our errors as diagnostics.

use std::fmt::{self, Write};
use std::sync::{Arc, Mutex, PoisonError};

use melior::Context;
use melior::diagnostic::DiagnosticSeverity;
use melior::ir::operation::OperationLike;
use melior::ir::{Location, OperationRef};
use red_dialects::ContextOf;

use super::origin;
use crate::error::{Error, Origin};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    Note,
    Remark,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
            Self::Remark => "remark",
        })
    }
}

#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    pub message: String,
    pub origin: Origin,
}

/// Runs `work` and collects its diagnostics, each followed by its notes.
pub fn capture<T>(context: &Context, work: impl FnOnce() -> T) -> (T, Vec<Diagnostic>) {
    let collected = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&collected);
    let handler = context.attach_diagnostic_handler(move |diagnostic| {
        let mut sink = sink.lock().unwrap_or_else(PoisonError::into_inner);
        sink.push(read(&diagnostic));
        let notes = (0..diagnostic.note_count()).flat_map(|index| diagnostic.note(index)).map(|note| read(&note));
        // We show the op's line ourselves.
        sink.extend(notes.filter(|note| !note.message.starts_with("see current operation")));
        true
    });
    let value = work();
    context.detach_diagnostic_handler(handler);
    let diagnostics = std::mem::take(&mut *collected.lock().unwrap_or_else(PoisonError::into_inner));
    (value, diagnostics)
}

fn read(diagnostic: &melior::diagnostic::Diagnostic<'_>) -> Diagnostic {
    let severity = match diagnostic.severity() {
        DiagnosticSeverity::Error => Severity::Error,
        DiagnosticSeverity::Warning => Severity::Warning,
        DiagnosticSeverity::Note => Severity::Note,
        DiagnosticSeverity::Remark => Severity::Remark,
    };
    let mut message = String::new();
    // The binding gives up on a message that quotes bytes which are not UTF-8.
    if write!(message, "{diagnostic}").is_err() {
        message.push_str("malformed input");
    }
    Diagnostic { severity, message, origin: origin(diagnostic.location()) }
}

/// Reports an error found inside `root` as a diagnostic.
pub fn emit(root: OperationRef<'_, '_>, error: &Error) {
    let context = &ContextOf::new(root);
    let Origin { input, python } = error.origin();
    let places = input.iter().chain(python);
    let places = places.map(|place| Location::new(context, &place.file, place.line as usize, place.column as usize));
    red_dialects::parse::emit_error(places.reduce(Location::call_site).unwrap_or(root.location()), error.message());
}
