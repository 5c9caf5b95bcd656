//! Deciding whether a broker is who it should be.
//!
//! The web's rules apply. With a `ca_file`, three more kinds of certificate are taken, which plants
//! have because the manuals of brokers make them:
//!
//! - One that is itself in the file, whatever its names and dates.
//! - One with no alternative names, whose common name is the host.
//! - One of version 1, if an authority in the file signed it directly.
//!
//! In every case the broker must prove that it holds the certificate's key.

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::certificate::Certificate;

#[derive(Debug)]
pub struct Verifier {
    roots: RootCertStore,
    /// The certificates of `ca_file`.
    named: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub fn of_system(algorithms: WebPkiSupportedAlgorithms) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        Self { roots, named: Vec::new(), algorithms }
    }

    pub fn of(
        named: Vec<CertificateDer<'static>>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Result<Self, Error> {
        let mut roots = RootCertStore::empty();
        for der in &named {
            // rustls takes any root for an authority, whatever it says of itself.
            if Certificate::parse(der).ok().is_none_or(|read| read.is_authority()) {
                roots.add(der.clone())?;
            }
        }
        Ok(Self { roots, named, algorithms })
    }

    fn authorities(&self) -> impl Iterator<Item = Certificate> {
        self.named
            .iter()
            .filter_map(|der| Certificate::parse(der).ok())
            .filter(Certificate::is_authority)
    }

    fn is_known_issuer(&self, own: &Certificate) -> bool {
        self.roots.roots.iter().any(|root| own.issuer.ends_with(&root.subject))
    }

    fn check_version_1(&self, own: &Certificate, now: UnixTime) -> Result<(), CertificateError> {
        let is_issuer = |authority: Certificate| {
            authority.subject == own.issuer && own.is_signed_by(&authority.key, self.algorithms.all)
        };
        if !self.authorities().any(is_issuer) {
            Err(CertificateError::UnknownIssuer)
        } else if now < own.not_before {
            Err(CertificateError::NotValidYetContext { time: now, not_before: own.not_before })
        } else if now > own.not_after {
            Err(CertificateError::ExpiredContext { time: now, not_after: own.not_after })
        } else {
            Ok(())
        }
    }

    /// Whether a common name counts. An authority's limits on names would not reach it.
    fn trusts_common_names(&self, intermediates: &[CertificateDer<'_>]) -> bool {
        let is_free = |der: &CertificateDer<'_>| {
            Certificate::parse(der).is_ok_and(|authority| !authority.constrains_names())
        };
        !self.named.is_empty()
            && self.named.iter().all(is_free)
            && intermediates.iter().all(is_free)
    }
}

fn check_common_name(own: &Certificate, host: &ServerName<'_>) -> Result<(), CertificateError> {
    let names = own.common_names().map_err(|_| CertificateError::BadEncoding)?;
    if names.iter().any(|name| name.eq_ignore_ascii_case(&host.to_str())) {
        return Ok(());
    }
    let presented = names.iter().map(|name| format!("{name:?}")).collect();
    Err(CertificateError::NotValidForNameContext { expected: host.to_owned(), presented })
}

/// The certificate, if it is of version 1, which rustls does not read.
fn version_1(der: &CertificateDer<'_>) -> Option<Certificate> {
    Certificate::parse(der).ok().filter(|certificate| certificate.is_version_1)
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.named.iter().any(|named| named == der) {
            return Ok(ServerCertVerified::assertion());
        }
        let own = Certificate::parse(der).ok();
        match &own {
            Some(own) if own.is_version_1 => self.check_version_1(own, now)?,
            // rustls would blame its flag as an authority, which self-signed certificates have.
            Some(own) if own.issuer == own.subject && !self.is_known_issuer(own) => {
                return Err(CertificateError::UnknownIssuer.into());
            }
            _ => {
                let (parsed, all) = (ParsedCertificate::try_from(der)?, self.algorithms.all);
                let roots = &self.roots;
                verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)?;
            }
        }
        match own {
            Some(own)
                if !own.has_alternative_names() && self.trusts_common_names(intermediates) =>
            {
                check_common_name(&own, host)?;
            }
            _ => verify_server_name(&ParsedCertificate::try_from(der)?, host)?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(own) = version_1(der) else {
            return crypto::verify_tls12_signature(message, der, signed, &self.algorithms);
        };
        let schemes = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = schemes.flat_map(|(_, algorithms)| algorithms.iter().copied());
        if own.key.has_signed(message, signed.signature(), algorithms) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(own) = version_1(der) else {
            return crypto::verify_tls13_signature(message, der, signed, &self.algorithms);
        };
        let key = own.key.der.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
