import pytest

from support.linting import findings, marked

TABLES = """
    CREATE TABLE owners (id {serial}, shop VARCHAR(9) NOT NULL, code VARCHAR(9) NOT NULL, UNIQUE (shop, code));
    CREATE TABLE pets (
      id {serial}, name VARCHAR(20) NOT NULL, colour VARCHAR(9), legs INTEGER NOT NULL DEFAULT 4,
      paws INTEGER GENERATED ALWAYS AS (legs * 1) STORED, keeper INTEGER, FOREIGN KEY (keeper) REFERENCES owners (id)
    )
"""
MANIFESTS = """
    kind: Object
    name: zoo/owner
    table: owners
    key: [code]
    tenant: {column: shop}
    fields:
      code: {type: string}
    ---
    kind: Object
    name: zoo/pet
    table: pets
    key: [id]
    tenant: {fixed: main}
    fields:
      id: {type: integer, readOnly: true}
      name: {type: string, maxLength: 20}
      colour: {type: string, nullable: true}
      paws: {type: integer, nullable: true}
      keeper: {type: integer, nullable: true}
    ---
    kind: Capability
    code: zoo.pet.add
    version: 1.0.0
    title: Add a pet
    description: Register a pet.
    object: zoo/pet
    behavior: ACTION
    risk: MEDIUM
    permission: pet.add
    allowedFields: [name]
    requiredFields: all
    let:
      namesake: {one: zoo/owner, where: {code: args.name}}
    require: [{that: namesake == null}]
    steps:
      - {type: CREATE_RECORD, copy: [name]}
"""
CASES = [
    ("table: pets", "table: pet", "drift", "pet"),
    ("colour: {", "color: {", "drift", "color"),
    ("colour: {", "colour: {column: hue, ", "drift", "hue"),
    ("{fixed: main}", "{column: tenant}", "drift", "tenant"),
    ("{fixed: main}", "{fixed: main}\nstamps: {createdBy: author}", "drift", "author"),
    ("paws: {type: integer", "paws: {type: date", "drift", "paws"),
    ("key: [id]", "key: [name]", "key-not-unique", "key"),
    ("string, nullable: true", "string", "nullable-column", "colour"),
    ("maxLength: 20", "maxLength: 21", "wider-than-column", "21"),
    (", maxLength: 20", "", "wider-than-column", "name"),
    ("copy: [name]", "set: {keeper: 1}", "missing-value", "CREATE_RECORD"),
    ("copy: [name]", "copy: [name], set: {paws: 1}", "computed-column", "paws"),
    ("zoo/owner, where: {code", "zoo/pet, where: {name", "unindexed-lookup", "where"),
    ("[name]", "[name, keeper]", "unchecked-reference", "keeper"),
]


@pytest.fixture
def zoo(project, database):
    database.run(TABLES)
    return project.write(MANIFESTS)


def test_each_mismatch_is_found_at_its_place_and_only_with_the_database(zoo, database):
    assert marked(zoo, "--database", database.url) == []
    for old, new, code, text in CASES:
        zoo.write(MANIFESTS).replace("manifests/project.yaml", old, new)
        assert (marked(zoo), marked(zoo, "--database", database.url)) == ([], [(code, text)]), new


def test_drift_fails_and_suggests_the_name(zoo, database):
    zoo.replace("manifests/project.yaml", "table: pets", "table: pet")
    result = zoo.run("lint", "--database", database.url)
    assert (result.exit_code, "did you mean `pets`?" in result.stdout) == (1, True)


def test_an_optional_argument_for_a_column_that_needs_a_value(zoo, database):
    zoo.replace("manifests/project.yaml", "requiredFields: all\n", "").replace(
        "manifests/project.yaml", "args.name", "\"'a'\""
    )
    assert marked(zoo, "--database", database.url) == [("missing-value", "name")]


def test_a_partial_index_makes_no_key_unique(project, sqlite):
    sqlite.run(TABLES + "; CREATE UNIQUE INDEX some_pets ON pets (name) WHERE legs = 4")
    project.write(MANIFESTS.replace("key: [id]", "key: [name]"))
    assert marked(project, "--database", sqlite.url) == [("key-not-unique", "key")]


def test_a_view_cannot_be_written(project, sqlite):
    sqlite.run(TABLES + "; CREATE VIEW all_pets AS SELECT * FROM pets")
    project.write(MANIFESTS.replace("table: pets", "table: all_pets"))
    [found] = findings(project, "--database", sqlite.url)
    assert (found["severity"], "it is a view" in found["message"]) == ("error", True)


def test_sqlite_names_match_in_any_case(project, sqlite):
    sqlite.run(TABLES.replace("pets", "PETS").replace("colour", "Colour"))
    project.write(MANIFESTS.replace("string, nullable: true", "string"))
    assert marked(project, "--database", sqlite.url) == [("nullable-column", "colour")]


@pytest.mark.parametrize(
    ("tenant", "org", "unfit"),
    [("7", "north", []), ("main", "north", ["main"]), ("07", "far-north", ["07", "far-north"])],
)
def test_a_users_tenant_and_organisation_must_fit_their_columns(project, database, tenant, org, unfit):
    database.run("CREATE TABLE notes (id INTEGER NOT NULL PRIMARY KEY, shop INTEGER, team VARCHAR(5))")
    project.write(f"""
        kind: Object
        name: app/note
        table: notes
        key: [id]
        tenant: {{column: shop}}
        org: {{column: team}}
        fields: {{id: {{type: integer}}}}
        ---
        kind: User
        name: ann
        tenant: {tenant}
        orgs: [{org}]
    """)
    assert marked(project, "--database", database.url) == [("unfit-owner", each) for each in unfit]
