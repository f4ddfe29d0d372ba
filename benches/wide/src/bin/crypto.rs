//! Seals and opens 512-byte records with AES-256-GCM, and signs and verifies every sixteenth
//! with Ed25519. The work is the number of records.

use aes_gcm::aead::Aead;
use aes_gcm::{Aes256Gcm, KeyInit};
use ed25519_dalek::{Signer, SigningKey, Verifier};
use guest::{Checksum, Rng};

fn bytes<const N: usize>(rng: &mut Rng) -> [u8; N] {
    std::array::from_fn(|_| rng.bits() as u8)
}

fn run(work: u32, sum: &mut Checksum) {
    let mut rng = Rng::default();
    let cipher = Aes256Gcm::new(&bytes::<32>(&mut rng).into());
    let signer = SigningKey::from_bytes(&bytes(&mut rng));
    let mut record = bytes::<512>(&mut rng);
    for index in 1..=work {
        let nonce = bytes::<12>(&mut rng).into();
        let sealed = cipher.encrypt(&nonce, &record[..]).unwrap();
        assert!(cipher.decrypt(&nonce, &sealed[..]).unwrap() == record);
        record.copy_from_slice(&sealed[16..]);
        sum.add_bytes(&sealed[512..]);
        if index % 16 == 0 {
            let signature = signer.sign(&sealed);
            signer.verifying_key().verify(&sealed, &signature).unwrap();
            sum.add_bytes(signature.to_bytes());
        }
    }
}

guest::main!(run);
