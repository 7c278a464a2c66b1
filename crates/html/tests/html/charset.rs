//! Which encoding a page is read in.

use encoding_rs::{EUC_KR, Encoding, GBK, ISO_2022_JP, KOI8_R, SHIFT_JIS, UTF_8, WINDOWS_1251, WINDOWS_1252};
use tatami_html::{Origin, Page, decode_text};

const RUSSIAN: &str = "Паром отходит от причала рано утром и возвращается в город поздно вечером";
const JAPANESE: &str = "フェリーは朝早く港を出て、夜遅くに町へ戻ってきます";

fn read(head: &str, text: &str, encoding: &'static Encoding, origin: Origin<'_>) -> String {
    Page::parse(&encoding.encode(&format!("{head}<p>{text}")).0, &origin).text()
}

fn served_as(content_type: &str) -> Origin<'_> {
    Origin { content_type: Some(content_type), ..Origin::default() }
}

#[test]
fn the_first_true_declaration_counts_wherever_it_is() {
    // The fallback stands in for the detector, which would find the encoding too.
    let origin = Origin { fallback: Some(WINDOWS_1252), ..Origin::default() };
    for head in [
        "<meta charSet='KOI8-R'>",
        "<META HTTP-EQUIV=Content-Type CONTENT='text/html; charset=koi8-r'>",
        "<script charset=utf-8>'<meta charset=gbk>'</script><!-- <meta charset=gbk> --><meta charset=koi8-r>",
        "<meta name=about content='charset=gbk'><meta charset=nonsense><meta charset=koi8-r><meta charset=gbk>",
        &format!("<style>{}</style><meta charset=koi8-r>", " ".repeat(5000)),
        "<?xml version='1.0' encoding='koi8-r'?>",
    ] {
        assert_eq!(read(head, RUSSIAN, KOI8_R, origin), RUSSIAN, "{head}");
    }
}

#[test]
fn a_mark_comes_before_the_header_and_the_header_before_the_page() {
    assert_eq!(read("<meta charset=gbk>", RUSSIAN, KOI8_R, served_as("text/html; Charset=\"koi8-r\"")), RUSSIAN);
    assert_eq!(read("\u{feff}", RUSSIAN, UTF_8, served_as("text/html; charset=koi8-r")), RUSSIAN);
    assert_eq!(read("<meta charset=utf-16>", RUSSIAN, UTF_8, served_as("text/html; charset=none")), RUSSIAN);
    let wide: Vec<u8> = "\u{feff}<p>été".encode_utf16().flat_map(u16::to_be_bytes).collect();
    assert_eq!(Page::parse(&wide, &Origin::default()).text(), "été");
}

#[test]
fn an_undeclared_encoding_is_detected() {
    for (text, encoding) in [
        ("Le bateau déjà chargé quitte la jetée à côté du marché", WINDOWS_1252),
        (RUSSIAN, WINDOWS_1251),
        (RUSSIAN, UTF_8),
        (JAPANESE, SHIFT_JIS),
        (JAPANESE, ISO_2022_JP),
        ("渡轮清晨离开码头，深夜才回到城里，乘客们都很疲倦", GBK),
        ("여객선은 아침 일찍 부두를 떠나 밤늦게 도시로 돌아옵니다", EUC_KR),
    ] {
        assert_eq!(read("", text, encoding, Origin::default()), text);
        assert_eq!(decode_text(&encoding.encode(text).0, &served_as("text/plain")).text, text);
    }
}

#[test]
fn any_address_can_guide_the_detector() {
    for url in ["http://A.EXAMPLE.RU.:80/x.y", "http://пример.рф/", "http://[::1]/", "urn:x", "x://"] {
        assert_eq!(read("", RUSSIAN, WINDOWS_1251, Origin { url: Some(url), ..Origin::default() }), RUSSIAN);
    }
}

#[test]
fn only_bytes_that_do_not_fit_are_counted() {
    let page = Page::parse(b"<meta charset=utf-8>a\xff b\xfe \xef\xbf\xbd", &Origin::default());
    assert_eq!((page.text().as_str(), page.replacements()), ("a\u{fffd} b\u{fffd} \u{fffd}", 2));
    assert_eq!(Page::parse(b"<meta charset=latin1>caf\xe9", &Origin::default()).replacements(), 0);
    assert_eq!(decode_text(b"[\"\xc3\xa9\xff\"]", &served_as("application/json")).text, "[\"é\u{fffd}\"]");
}
