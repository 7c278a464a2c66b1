//! The language of a text.

use tatami_html::detect_language;

const TEXTS: [(&str, &str); 16] = [
    (
        "eng",
        "The ferry leaves the harbour early in the morning and comes back to the town late in the evening, when the weather allows it and there are enough passengers.",
    ),
    (
        "deu",
        "Die Fähre verlässt den Hafen früh am Morgen und kommt spät am Abend in die Stadt zurück, wenn das Wetter es erlaubt und genügend Fahrgäste da sind.",
    ),
    (
        "fra",
        "Le bateau quitte le port tôt le matin et revient en ville tard dans la soirée, lorsque le temps le permet et que les passagers sont assez nombreux.",
    ),
    (
        "spa",
        "El barco sale del puerto muy temprano por la mañana y vuelve a la ciudad por la noche, cuando el tiempo lo permite y hay suficientes pasajeros que quieren viajar.",
    ),
    (
        "nld",
        "De veerboot vertrekt vroeg in de ochtend uit de haven en komt laat in de avond terug naar de stad, als het weer het toelaat en er genoeg reizigers zijn.",
    ),
    (
        "pol",
        "Prom wypływa z portu wcześnie rano i wraca do miasta późnym wieczorem, jeśli pozwala na to pogoda i jest wystarczająco dużo pasażerów na pokładzie.",
    ),
    (
        "ces",
        "Trajekt vyplouvá z přístavu brzy ráno a vrací se do města pozdě večer, pokud to počasí dovolí a na palubě je dostatek cestujících, kteří chtějí jet.",
    ),
    (
        "ron",
        "Feribotul pleacă din port dimineața devreme și se întoarce în oraș seara târziu, atunci când vremea permite și sunt destui pasageri pentru această călătorie.",
    ),
    (
        "fin",
        "Lautta lähtee satamasta aikaisin aamulla ja palaa kaupunkiin myöhään illalla, jos sää sen sallii ja matkustajia on tarpeeksi paljon tätä matkaa varten.",
    ),
    (
        "hun",
        "A komp kora reggel indul a kikötőből, és késő este tér vissza a városba, ha az időjárás megengedi, és elég utas van a fedélzeten az utazáshoz.",
    ),
    (
        "tgl",
        "Umaalis ang barko sa daungan nang maaga sa umaga at bumabalik sa bayan sa gabi, kapag maganda ang panahon at sapat ang mga pasahero para sa paglalakbay.",
    ),
    (
        "ind",
        "Kapal feri itu berangkat dari pelabuhan pada pagi hari dan kembali ke kota pada malam hari, apabila cuaca memungkinkan dan penumpangnya sudah cukup banyak.",
    ),
    (
        "est",
        "Parvlaev lahkub sadamast varahommikul ja jõuab linna tagasi hilja õhtul, kui ilm seda lubab ning reisijaid on selle sõidu jaoks piisavalt palju kogunenud.",
    ),
    (
        "ukr",
        "Пором вирушає з порту рано вранці й повертається до міста пізно ввечері, якщо дозволяє погода і є достатньо пасажирів для цієї подорожі.",
    ),
    ("zho", "渡轮清晨离开码头，深夜才回到城里，只要天气允许，而且乘客足够多。"),
    ("jpn", "フェリーは朝早く港を出て、天気がよければ夜遅くに町へ戻ってきます。"),
];

#[test]
fn short_and_long_texts_get_their_code() {
    let mut wrong = Vec::new();
    for (code, text) in TEXTS {
        let long = format!("Home\nLogin\n{}", format!("{text}\n").repeat(12));
        let found = [detect_language(text), detect_language(&long)];
        if found != [Some(code); 2] {
            wrong.push((code, found));
        }
    }
    assert_eq!(wrong, []);
}

#[test]
fn too_few_words_have_no_language() {
    for text in ["", "OK", "404", &"12 345,6\n".repeat(500)] {
        assert_eq!(detect_language(text), None, "{text}");
    }
}
