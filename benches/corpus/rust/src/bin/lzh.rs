//! Compresses prose with LZ77 hash chains and Huffman codes, then expands and compares it.
//! The work is the number of words.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use guest::{Checksum, Rng};

const MIN_MATCH: usize = 4;
const MAX_MATCH: usize = MIN_MATCH + 31;
const MAX_CHAIN: usize = 12;
const HASH_BITS: u32 = 12;
/// The 256 bytes, then one symbol for each length of match.
const SYMBOLS: usize = 256 + MAX_MATCH - MIN_MATCH + 1;

#[derive(Clone, Copy)]
struct Token {
    symbol: u16,
    /// How far back a match starts; 0 for a literal.
    distance: u32,
}

fn tokenize(input: &[u8]) -> Vec<Token> {
    // Both hold a position plus one, so that 0 ends a chain.
    let mut heads = vec![0u32; 1 << HASH_BITS];
    let mut previous = vec![0u32; input.len()];
    let mut tokens = Vec::new();
    let mut covered = 0;
    for at in 0..input.len() {
        if let Some(word) = input[at..].first_chunk() {
            let hash = u32::from_le_bytes(*word).wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS);
            previous[at] = std::mem::replace(&mut heads[hash as usize], at as u32 + 1);
        }
        if at < covered {
            continue;
        }
        let ahead = &input[at..input.len().min(at + MAX_MATCH)];
        let earlier = |from: usize| (previous[from] as usize).checked_sub(1);
        let longest = std::iter::successors(earlier(at), |&from| earlier(from))
            .take(MAX_CHAIN)
            .map(|from| {
                let pairs = ahead.iter().zip(&input[from..]);
                (pairs.take_while(|(a, b)| a == b).count(), from)
            })
            .max();
        let (symbol, distance, len) = match longest {
            Some((len @ MIN_MATCH.., from)) => (256 + len - MIN_MATCH, at - from, len),
            _ => (usize::from(input[at]), 0, 1),
        };
        tokens.push(Token {
            symbol: symbol as u16,
            distance: distance as u32,
        });
        covered = at + len;
    }
    tokens
}

/// A Huffman tree. Nodes below `SYMBOLS` are leaves, and the last branch is the root.
struct Tree {
    branches: Vec<[u16; 2]>,
}

impl Tree {
    fn new(tokens: &[Token]) -> Self {
        let mut counts = [0u32; SYMBOLS];
        // Two symbols that text never has, so that there is always a branch.
        counts[..2].fill(1);
        for token in tokens {
            counts[usize::from(token.symbol)] += 1;
        }
        let used = counts.into_iter().zip(0..).filter(|&(count, _)| count > 0);
        let mut heap: BinaryHeap<Reverse<(u32, u16)>> = used.map(Reverse).collect();
        let mut branches = Vec::new();
        while let (Some(Reverse(a)), Some(Reverse(b))) = (heap.pop(), heap.pop()) {
            heap.push(Reverse((a.0 + b.0, (SYMBOLS + branches.len()) as u16)));
            branches.push([a.1, b.1]);
        }
        Self { branches }
    }

    /// Each node's code and its length, first bit lowest.
    fn codes(&self) -> Vec<(u32, u32)> {
        let mut codes = vec![(0, 0); SYMBOLS + self.branches.len()];
        for (index, children) in self.branches.iter().enumerate().rev() {
            let (code, len) = codes[SYMBOLS + index];
            codes[usize::from(children[0])] = (code, len + 1);
            codes[usize::from(children[1])] = (code | 1 << len, len + 1);
        }
        codes
    }

    fn read_symbol(&self, bits: &mut BitReader) -> usize {
        let mut node = SYMBOLS + self.branches.len() - 1;
        while node >= SYMBOLS {
            node = usize::from(self.branches[node - SYMBOLS][bits.read(1) as usize]);
        }
        node
    }
}

#[derive(Default)]
struct BitWriter {
    bytes: Vec<u8>,
    pending: u64,
    count: u32,
}

impl BitWriter {
    fn write(&mut self, value: u32, len: u32) {
        self.pending |= u64::from(value) << self.count;
        self.count += len;
        while self.count >= 8 {
            self.bytes.push(self.pending as u8);
            self.pending >>= 8;
            self.count -= 8;
        }
    }
}

struct BitReader<'a> {
    bytes: std::slice::Iter<'a, u8>,
    pending: u64,
    count: u32,
}

impl BitReader<'_> {
    fn read(&mut self, len: u32) -> u32 {
        while self.count < len {
            self.pending |= u64::from(*self.bytes.next().expect("more bits")) << self.count;
            self.count += 8;
        }
        let value = self.pending & ((1 << len) - 1);
        self.pending >>= len;
        self.count -= len;
        value as u32
    }
}

fn encode(tokens: &[Token], tree: &Tree) -> Vec<u8> {
    let codes = tree.codes();
    let mut bits = BitWriter::default();
    for token in tokens {
        let (code, len) = codes[usize::from(token.symbol)];
        bits.write(code, len);
        if let Some(width) = token.distance.checked_ilog2() {
            bits.write(width, 5);
            bits.write(token.distance - (1 << width), width);
        }
    }
    bits.write(0, 7);
    bits.bytes
}

fn decode(packed: &[u8], tree: &Tree, len: usize) -> Vec<u8> {
    let mut bits = BitReader {
        bytes: packed.iter(),
        pending: 0,
        count: 0,
    };
    let mut output = Vec::with_capacity(len);
    while output.len() < len {
        match tree.read_symbol(&mut bits) {
            byte @ ..256 => output.push(byte as u8),
            symbol => {
                let width = bits.read(5);
                let from = output.len() - ((1 << width) + bits.read(width)) as usize;
                for at in from..from + symbol - 256 + MIN_MATCH {
                    output.push(output[at]);
                }
            }
        }
    }
    output
}

fn run(work: u32, sum: &mut Checksum) {
    let mut rng = Rng::default();
    for words in guest::batches(work, 8000) {
        let input = rng.prose(words).into_bytes();
        let tokens = tokenize(&input);
        let tree = Tree::new(&tokens);
        let packed = encode(&tokens, &tree);
        assert!(decode(&packed, &tree, input.len()) == input);
        sum.add_bytes(packed);
    }
}

guest::main!(run);
