//! The fields of an X.509 certificate (RFC 5280, section 4.1), for those that rustls does not read.

use rustls::CertificateError;
use rustls::pki_types::{SignatureVerificationAlgorithm, UnixTime};
use yasna::models::TaggedDerValue;
use yasna::{ASN1Error, ASN1ErrorKind, ASN1Result, BERReader, Tag};

const COMMON_NAME: &[u64] = &[2, 5, 4, 3];
const ALTERNATIVE_NAMES: &[u64] = &[2, 5, 29, 17];
const BASIC_CONSTRAINTS: &[u64] = &[2, 5, 29, 19];
const NAME_CONSTRAINTS: &[u64] = &[2, 5, 29, 30];

pub struct Certificate {
    /// Version 1 has no extensions. OpenSSL before 3.2 makes it unless it is given some.
    pub is_version_1: bool,
    pub issuer: Vec<u8>,
    pub subject: Vec<u8>,
    pub not_before: UnixTime,
    pub not_after: UnixTime,
    pub key: PublicKey,
    extensions: Vec<Extension>,
    /// What its issuer signed, how, and the signature.
    signed: Vec<u8>,
    algorithm: TaggedDerValue,
    signature: Vec<u8>,
}

struct Extension {
    id: Vec<u64>,
    value: Vec<u8>,
}

pub struct PublicKey {
    /// The whole of `SubjectPublicKeyInfo`.
    pub der: Vec<u8>,
    algorithm: TaggedDerValue,
    bits: Vec<u8>,
}

impl Certificate {
    pub fn parse(der: &[u8]) -> Result<Self, CertificateError> {
        let parse = || {
            let (signed, algorithm, signature) = yasna::parse_der(der, |whole| {
                whole.read_sequence(|parts| {
                    let signed = parts.next().read_der()?;
                    let algorithm = parts.next().read_tagged_der()?;
                    Ok((signed, algorithm, parts.next().read_bitvec_bytes()?.0))
                })
            })?;
            yasna::parse_der(&signed, |content| {
                content.read_sequence(|fields| {
                    let version = fields.read_optional(|field| {
                        field.read_tagged(Tag::context(0), |version| version.read_u8())
                    })?;
                    let _serial = fields.next().read_der()?;
                    let _algorithm = fields.next().read_der()?;
                    let issuer = fields.next().read_der()?;
                    let (not_before, not_after) = fields
                        .next()
                        .read_sequence(|times| Ok((time(times.next())?, time(times.next())?)))?;
                    let subject = fields.next().read_der()?;
                    let key = PublicKey::parse(fields.next().read_der()?)?;
                    let extensions = fields
                        .read_optional(|field| field.read_tagged(Tag::context(3), extensions))?;
                    Ok(Self {
                        is_version_1: version.is_none() && extensions.is_none(),
                        issuer,
                        subject,
                        not_before,
                        not_after,
                        key,
                        extensions: extensions.unwrap_or_default(),
                        signed: signed.clone(),
                        algorithm,
                        signature,
                    })
                })
            })
        };
        parse().map_err(|_| CertificateError::BadEncoding)
    }

    fn extension(&self, id: &[u64]) -> Option<&[u8]> {
        self.extensions.iter().find(|known| known.id == id).map(|found| &*found.value)
    }

    pub fn has_alternative_names(&self) -> bool {
        self.extension(ALTERNATIVE_NAMES).is_some()
    }

    pub fn constrains_names(&self) -> bool {
        self.extension(NAME_CONSTRAINTS).is_some()
    }

    /// Whether it may sign others. One that does not say may if it is its own issuer, as old roots are.
    pub fn is_authority(&self) -> bool {
        let Some(constraints) = self.extension(BASIC_CONSTRAINTS) else {
            return self.issuer == self.subject;
        };
        let flag = yasna::parse_ber(constraints, |whole| {
            whole.read_sequence(|parts| {
                let flag = parts.read_optional(|flag| flag.read_bool())?;
                let _path_length = parts.read_optional(|length| length.read_u64())?;
                Ok(flag)
            })
        });
        matches!(flag, Ok(Some(true)))
    }

    /// The common names of its subject.
    pub fn common_names(&self) -> ASN1Result<Vec<String>> {
        let mut names = Vec::new();
        let mut note = |attribute: BERReader<'_, '_>| {
            attribute.read_sequence(|pair| {
                let (id, value) = (pair.next().read_oid()?, pair.next().read_tagged_der()?);
                if id.components() == COMMON_NAME {
                    names.push(String::from_utf8_lossy(value.value()).into_owned());
                }
                Ok(())
            })
        };
        yasna::parse_ber(&self.subject, |subject| {
            subject.read_sequence_of(|part| part.read_set_of(&mut note))
        })?;
        Ok(names)
    }

    pub fn is_signed_by(
        &self,
        issuer: &PublicKey,
        algorithms: &[&dyn SignatureVerificationAlgorithm],
    ) -> bool {
        let stated = algorithms.iter().copied();
        let stated = stated.filter(|known| *known.signature_alg_id() == *self.algorithm.value());
        issuer.has_signed(&self.signed, &self.signature, stated)
    }
}

impl PublicKey {
    fn parse(der: Vec<u8>) -> ASN1Result<Self> {
        let (algorithm, (bits, _)) = yasna::parse_der(&der, |key| {
            key.read_sequence(|parts| {
                Ok((parts.next().read_tagged_der()?, parts.next().read_bitvec_bytes()?))
            })
        })?;
        Ok(Self { der, algorithm, bits })
    }

    /// Whether `signature` is this key's, by any of the `algorithms` that take such a key.
    pub fn has_signed<'a>(
        &self,
        message: &[u8],
        signature: &[u8],
        algorithms: impl Iterator<Item = &'a dyn SignatureVerificationAlgorithm>,
    ) -> bool {
        algorithms
            .filter(|known| *known.public_key_alg_id() == *self.algorithm.value())
            .any(|known| known.verify_signature(&self.bits, message, signature).is_ok())
    }
}

fn extensions(list: BERReader<'_, '_>) -> ASN1Result<Vec<Extension>> {
    list.collect_sequence_of(|extension| {
        extension.read_sequence(|parts| {
            let id = parts.next().read_oid()?;
            let _critical = parts.read_optional(|critical| critical.read_bool())?;
            Ok(Extension { id: id.components().clone(), value: parts.next().read_bytes()? })
        })
    })
}

/// Reads `YYMMDDHHMMSSZ`, whose years run from 1950 to 2049, or the same with a century.
fn time(field: BERReader<'_, '_>) -> ASN1Result<UnixTime> {
    let field = field.read_tagged_der()?;
    let text = String::from_utf8_lossy(field.value());
    let century = match text.len() {
        13 if *text < *"50" => "20",
        13 => "19",
        _ => "",
    };
    let time = jiff::Timestamp::strptime(
        "%Y%m%d%H%M%S%z",
        format!("{century}{text}").replace('Z', "+0000"),
    );
    let seconds = time.map_err(|_| ASN1Error::new(ASN1ErrorKind::Invalid))?.as_second();
    Ok(UnixTime::since_unix_epoch(std::time::Duration::from_secs(seconds.max(0).cast_unsigned())))
}
