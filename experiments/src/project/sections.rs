//! The little that the lab reads of a binary module. Whatever is not one has no sections.

const EXPORT: u8 = 7;
const START: u8 = 8;
const CODE: u8 = 10;

const COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";
const INNER_MODULE: u8 = 1;
const INNER_COMPONENT: u8 = 4;

/// The exports that an engine calls unasked.
const ENTRY_POINTS: [&[u8]; 2] = [b"", b"_start"];

fn number(bytes: &mut &[u8]) -> Option<usize> {
    let length = 1 + bytes.iter().take(5).position(|byte| byte & 0x80 == 0)?;
    let digits = bytes.split_off(..length)?.iter().rev();
    Some(digits.fold(0, |number, byte| number << 7 | usize::from(byte & 0x7f)))
}

fn sized<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let size = number(bytes)?;
    bytes.split_off(..size)
}

fn body(module: &[u8]) -> Option<&[u8]> {
    module.strip_prefix(b"\0asm\x01\0\0\0")
}

fn section(module: &[u8], wanted: u8) -> Option<&[u8]> {
    let mut rest = body(module)?;
    loop {
        let (&id, contents) = (rest.split_off_first()?, sized(&mut rest)?);
        if id == wanted {
            return Some(contents);
        }
    }
}

/// The size of a module's code section, or of all those in a component.
pub fn code_bytes(module: &[u8]) -> Option<i64> {
    let Some(mut rest) = module.strip_prefix(COMPONENT) else {
        return section(module, CODE).map(|code| code.len() as i64);
    };
    let mut total = 0;
    while let Some(&id) = rest.split_off_first() {
        let contents = sized(&mut rest)?;
        match contents.strip_prefix(COMPONENT) {
            // An inner component's sections are read as if they were the outer one's.
            Some(inner) if id == INNER_COMPONENT => {
                rest = &module[module.len() - rest.len() - inner.len()..]
            }
            _ if id == INNER_MODULE => total += section(contents, CODE).map_or(0, <[u8]>::len),
            _ => {}
        }
    }
    Some(total as i64)
}

/// The functions that a module exports, if it is one that runs none of them unasked.
pub fn exports_without_entry(module: &[u8]) -> Option<Vec<String>> {
    let mut exports = section(module, EXPORT).filter(|_| section(module, START).is_none())?;
    let mut functions = Vec::new();
    for _ in 0..number(&mut exports)? {
        let (name, &kind, _) = (
            sized(&mut exports)?,
            exports.split_off_first()?,
            number(&mut exports)?,
        );
        if ENTRY_POINTS.contains(&name) {
            return None;
        }
        functions.extend((kind == 0).then(|| String::from_utf8_lossy(name).into_owned()));
    }
    Some(functions)
}
