//! `--verify-diagnostics`: matches diagnostics with comments such as `// expected-error @+1 {{text}}`.

use red_passes::input::Source;
use red_passes::mlir::{Diagnostic, Severity};
use regex_lite::Regex;

const COMMENT: &str =
    r"expected-(error|warning|note|remark)(-re)? *(?:@([+-][0-9]+|above|below|unknown))? *\{\{(.*)\}\}\s*$";

struct Expectation {
    severity: String,
    /// `None` expects a diagnostic that has no place in the input.
    line: Option<i64>,
    text: String,
    pattern: Result<Regex, regex_lite::Error>,
    /// Where the comment itself stands.
    offset: usize,
    is_met: bool,
}

/// A report for each diagnostic that no comment expects, and each comment that no diagnostic meets.
pub fn mismatches(source: &Source, diagnostics: &[Diagnostic]) -> Vec<String> {
    let mut expectations = expectations(source.text());
    let mut reports = Vec::new();
    for Diagnostic { severity, message, origin } in diagnostics {
        let line = origin.input.as_ref().map(|position| i64::from(position.line));
        let fits = |expected: &&mut Expectation| {
            (expected.line, expected.severity.as_str()) == (line, &severity.to_string())
                && expected.pattern.as_ref().is_ok_and(|pattern| pattern.is_match(message))
        };
        match expectations.iter_mut().filter(fits).min_by_key(|expected| expected.is_met) {
            Some(expected) => expected.is_met = true,
            None => reports.push(source.message(Severity::Error, &format!("unexpected {severity}: {message}"), origin)),
        }
    }
    for Expectation { severity, text, pattern, offset, .. } in expectations.iter().filter(|expected| !expected.is_met) {
        let message = match pattern {
            Ok(_) => format!("expected {severity} \"{text}\" was not produced"),
            Err(error) => format!("invalid regular expression: {error}"),
        };
        reports.push(source.message(Severity::Error, &message, &source.origin_at(*offset)));
    }
    reports
}

fn expectations(text: &[u8]) -> Vec<Expectation> {
    let comment = Regex::new(COMMENT).expect("the pattern is valid");
    let raw_lines: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').collect();
    let lines: Vec<_> = raw_lines.iter().map(|line| String::from_utf8_lossy(line)).collect();
    let found: Vec<_> = lines.iter().map(|line| comment.captures(line)).collect();
    let mut expectations = Vec::new();
    let mut offset = 0;
    for (index, captures) in found.iter().enumerate() {
        if let Some(captures) = captures {
            let is_code = |&other: &usize| found[other].is_none();
            let line = match captures.get(3).map_or("+0", |place| place.as_str()) {
                "above" => (0..index).rfind(is_code).map(|other| other as i64),
                "below" => (index..found.len()).find(is_code).map(|other| other as i64),
                distance => distance.parse::<i32>().ok().map(|distance| index as i64 + i64::from(distance)),
            };
            expectations.push(Expectation {
                severity: captures[1].to_owned(),
                line: line.map(|line| line + 1),
                text: captures[4].to_owned(),
                pattern: pattern(&captures[4], captures.get(2).is_some()),
                offset: offset + captures.get(0).map_or(0, |whole| whole.start()).min(raw_lines[index].len()),
                is_met: false,
            });
        }
        offset += raw_lines[index].len();
    }
    expectations
}

/// The text is literal, except that with `-re` each `{{...}}` in it is a regular expression.
fn pattern(mut text: &str, has_expressions: bool) -> Result<Regex, regex_lite::Error> {
    let mut pattern = String::new();
    while let Some((literal, rest)) = text.split_once("{{").filter(|_| has_expressions)
        && let Some((expression, rest)) = rest.split_once("}}")
    {
        pattern += &format!("{}(?:{expression})", regex_lite::escape(literal));
        text = rest;
    }
    Regex::new(&(pattern + &regex_lite::escape(text)))
}
