//! Takes the waits, fences and scope bits out of a code object, one at a time.

use std::process::Command;

struct Instruction {
    text: String,
    bytes: Vec<u8>,
}

fn tool(name: &str, arguments: &[&str], input: &[u8]) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, input).unwrap();
    let program = format!("{}/bin/{name}", env!("MLIR_SYS_220_PREFIX"));
    let done = Command::new(program).args(arguments).arg(file.path()).output().unwrap();
    assert!(done.status.success(), "{name}: {}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}

fn disassemble(code: &[u8]) -> Vec<Instruction> {
    let instruction = |line: &str| {
        let (text, comment) = line.split_once("//")?;
        let words = comment.split_whitespace().skip(1).map_while(|word| u32::from_str_radix(word, 16).ok());
        Some(Instruction { text: text.trim().to_owned(), bytes: words.flat_map(u32::to_le_bytes).collect() })
    };
    tool("llvm-objdump", &["--disassemble", "--disassemble-zeroes"], code).lines().filter_map(instruction).collect()
}

/// The instruction without each thing that it can lose, the greatest loss first.
fn weakenings(text: &str) -> Vec<String> {
    let words: Vec<_> = text.split(' ').collect();
    let (name, is_atomic) = (words[0], words[0].contains("atomic"));
    let is_wait = name.starts_with("s_wait") && !["s_wait_alu", "s_waitcnt_depctr"].contains(&name);
    let is_fence = ["inv", "wb"].iter().any(|part| name.contains(part));
    let has_counters = name == "s_waitcnt" && words.len() > 2;
    let whole = (is_wait || is_fence).then(|| "s_nop 0".to_owned());
    let weaken = |&word: &&str| match word {
        "scope:SCOPE_SYS" => Some("scope:SCOPE_DEV"),
        "scope:SCOPE_DEV" => Some("scope:SCOPE_SE"),
        // On an atomic, `glc` and `sc0` ask for the old value.
        "glc" | "sc0" => (!is_atomic).then_some(""),
        "sc1" | "dlc" | "scope:SCOPE_SE" => Some(""),
        _ => (has_counters && word.contains("cnt(")).then_some(""),
    };
    let parts = words.iter().filter_map(|word| Some(text.replace(word, weaken(word)?)));
    whole.into_iter().chain(parts).collect()
}

/// Makes each deletion that `is_reported` does not hold against it. Gives what is left of the global accesses, the
/// waits for them and the fences, so each of those has been reported when it was taken out.
pub fn without_all_that_goes_unreported(code: &[u8], chip: &str, is_reported: impl Fn(&[u8]) -> bool) -> String {
    let (instructions, mut code) = (disassemble(code), code.to_vec());
    let all_bytes: Vec<_> = instructions.iter().flat_map(|instruction| instruction.bytes.clone()).collect();
    let mut offset = code.windows(all_bytes.len()).position(|bytes| bytes == all_bytes).unwrap();
    let (mut places, mut source) = (Vec::new(), String::new());
    for Instruction { text, bytes } in &instructions {
        for weaker in weakenings(text) {
            places.push(offset..offset + bytes.len());
            source += &format!("{weaker}\n");
        }
        offset += bytes.len();
    }
    let listing = tool("llvm-mc", &["-triple=amdgcn-amd-amdhsa", "-mcpu", chip, "-show-encoding"], source.as_bytes());
    let encodings = listing.lines().filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']'));
    let mut weakened = 0..0;
    for (place, encoding) in places.into_iter().zip(encodings) {
        let bytes = encoding.split(',').map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap());
        let mut mutant = code.clone();
        mutant[place.clone()].iter_mut().zip(bytes.cycle()).for_each(|(old, new)| *old = new);
        if place != weakened && !is_reported(&mutant) {
            (code, weakened) = (mutant, place);
        }
    }
    disassemble(&code).iter().filter_map(|instruction| outline(&instruction.text)).map(|text| text + "; ").collect()
}

/// An instruction as the memory model's tables spell it.
fn outline(text: &str) -> Option<String> {
    let name = text.split(' ').next()?;
    if let Some(counter) = ["vmcnt", "vscnt", "loadcnt", "storecnt"].into_iter().find(|counter| text.contains(counter))
    {
        return Some(counter.to_owned());
    }
    let rest = name.strip_prefix("global_").or(name.strip_prefix("buffer_"))?;
    let verb = ["load", "store", "atomic"].into_iter().find(|verb| rest.starts_with(verb)).unwrap_or(rest);
    let is_scope = |&word: &&str| match word {
        "glc" | "sc0" => verb != "atomic",
        "dlc" => verb == "load",
        _ => word == "sc1" || word.starts_with("scope:"),
    };
    Some(
        [verb]
            .into_iter()
            .chain(text.split(' ').filter(is_scope))
            .collect::<Vec<_>>()
            .join(" ")
            .replace("scope:SCOPE_", ""),
    )
}
