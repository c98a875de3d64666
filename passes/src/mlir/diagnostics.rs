//! MLIR's diagnostics as plain data, and our errors as diagnostics.

use std::sync::{Arc, Mutex, PoisonError};

use melior::Context;
use melior::diagnostic::DiagnosticSeverity;
use melior::ir::OperationRef;
use melior::ir::operation::OperationLike;

use super::origin;
use crate::error::{Error, Origin};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Severity {
    Error,
    Warning,
    Note,
    Remark,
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
    use std::fmt::Write;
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

/// Reports an error found inside `root` as a diagnostic, at the location of the op that it points to.
pub fn emit(root: OperationRef<'_, '_>, error: &Error) {
    let mut locations = red_dialects::operations(root).into_iter().map(|operation| operation.location());
    let location = locations.find(|&location| origin(location) == *error.origin()).unwrap_or(root.location());
    red_dialects::parse::emit_error(location, error.message());
}
