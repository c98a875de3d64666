//! Reads an MLIR location as an input position and a Python line.

use melior::ir::Location;
use red_dialects::parse::split_location;

use crate::error::{Origin, Position};

/// Files of Triton's and PyTorch's own helpers. A user wants the line that called into them.
const LIBRARY_FILES: [&str; 2] = ["triton/language/", "triton_helpers.py"];

/// Where the op with this location stands in the input, and the Python line that it came from.
pub fn origin(location: Location<'_>) -> Origin {
    let mut input = None;
    let mut frames = Vec::new();
    // Locations may nest deeply and share their parts, so the search is bounded.
    let mut pending = vec![location];
    for _ in 0..256 {
        let Some(location) = pending.pop() else { break };
        if let Some((position_in_input, given)) = split_location(location) {
            input = input.or_else(|| position(position_in_input));
            pending.extend((given != position_in_input).then_some(given));
        } else if location.is_name() {
            pending.push(location.name_child_location());
        } else if location.is_call_site() {
            pending.extend([location.call_site_caller(), location.call_site_callee()]);
        } else if location.is_fused() && location.fused_num_locations() > 0 {
            pending.push(location.fused_location(0));
        } else {
            frames.extend(position(location));
        }
    }
    // Another parser's locations do not say which they are.
    if input.is_none() && frames.first().is_some_and(|frame| !frame.file.ends_with(".py")) {
        input = Some(frames.remove(0));
    }
    let users = frames.iter().position(|frame| !LIBRARY_FILES.iter().any(|library| frame.file.contains(library)));
    Origin { input, python: frames.into_iter().nth(users.unwrap_or(0)) }
}

fn position(location: Location<'_>) -> Option<Position> {
    if !location.is_file_line_col_range() || location.file_line_col_range_start_line() == 0 {
        return None;
    }
    let file = location.file_line_col_range_filename();
    let file = file.as_string_ref();
    Some(Position {
        // melior's `as_str` panics on an empty string.
        file: if file.to_raw().length == 0 { "" } else { file.as_str().ok()? }.into(),
        line: location.file_line_col_range_start_line() as u32,
        column: location.file_line_col_range_start_column() as u32,
    })
}
