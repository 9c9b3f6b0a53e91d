"""The back office that most tests of the engine run in: orders, their items, and notes on those."""

from support.offices import action, create, model, reading, row_policy, rule, update

TABLES = """
CREATE TABLE orders (
  id {serial}, tenant_id VARCHAR(20) NOT NULL, org_id VARCHAR(20) NOT NULL, customer_id INTEGER NOT NULL,
  status VARCHAR(20) NOT NULL DEFAULT 'open', total NUMERIC(10,2) NOT NULL DEFAULT 0, city VARCHAR(60) NOT NULL,
  note VARCHAR(200), phone VARCHAR(30), created_by VARCHAR(20), updated_by VARCHAR(20), created_org VARCHAR(20)
);
CREATE TABLE products (
  id INTEGER PRIMARY KEY, tenant_id VARCHAR(20) NOT NULL, name VARCHAR(40) NOT NULL, price NUMERIC(10,2) NOT NULL,
  stock INTEGER NOT NULL
);
CREATE TABLE items (
  id {serial}, tenant_id VARCHAR(20) NOT NULL, order_id INTEGER NOT NULL, product_id INTEGER NOT NULL,
  quantity INTEGER NOT NULL, price NUMERIC(10,2) NOT NULL,
  FOREIGN KEY (order_id) REFERENCES orders (id), FOREIGN KEY (product_id) REFERENCES products (id)
);
CREATE TABLE notes (id {serial}, tenant_id VARCHAR(20) NOT NULL, item_id INTEGER, body VARCHAR(40) NOT NULL);
CREATE TABLE refunds (
  id {serial}, tenant_id VARCHAR(20) NOT NULL, order_id INTEGER NOT NULL, amount NUMERIC(10,2) NOT NULL
);
INSERT INTO orders (tenant_id, org_id, customer_id, status, total, city, note, phone) VALUES
  ('acme', 'north', 7, 'open', 100, 'Oslo', 'ring twice', '555-0101'),
  ('acme', 'north', 7, 'shipped', 480, 'Oslo', NULL, NULL),
  ('acme', 'north', 8, 'open', 35.5, 'Trondheim', NULL, NULL),
  ('acme', 'south', 7, 'open', 72, 'Kristiansand', NULL, NULL),
  ('globex', 'north', 7, 'open', 15, 'Springfield', NULL, NULL),
  ('ACME', 'north', 7, 'open', 15, 'Capital', NULL, NULL);
INSERT INTO products VALUES
  (1, 'acme', 'Kettle', 25.5, 10), (2, 'acme', 'Mug', 4, 100), (3, 'globex', 'Anvil', 99, 5);
INSERT INTO items (tenant_id, order_id, product_id, quantity, price) VALUES
  ('acme', 1, 1, 1, 25.5), ('acme', 3, 2, 2, 4), ('acme', 4, 2, 1, 4);
INSERT INTO notes (tenant_id, item_id, body) VALUES
  ('acme', 1, 'own'), ('acme', 2, 'not own'), ('acme', 99, 'orphan'), ('acme', NULL, 'loose'), ('acme', 3, 'south')
"""

ID = {"type": "integer", "readOnly": True}
MONEY = {"type": "decimal", "precision": 10, "scale": 2}
BY_COLUMN = {"column": "tenant_id"}

OBJECTS = [
    model(
        "shop/order",
        "orders",
        {
            "id": ID,
            "customer_id": "integer",
            "status": {"type": "string", "enum": ["open", "shipped"]},
            "total": MONEY,
            "city": {"type": "string", "minLength": 1, "maxLength": 60},
            "note": {"type": "string", "nullable": True, "maxLength": 200},
            "phone": {"type": "string", "nullable": True, "sensitive": True, "maxLength": 30},
        },
        tenant=BY_COLUMN,
        org={"column": "org_id"},
        stamps={"createdBy": "created_by", "updatedBy": "updated_by", "createdOrg": "created_org"},
        history=["status"],
    ),
    model(
        "shop/product",
        "products",
        {"id": ID, "name": "string", "price": MONEY, "stock": {"type": "integer", "minimum": 0}},
        tenant=BY_COLUMN,
        history=["stock"],
    ),
    model(
        "shop/item",
        "items",
        {"id": ID, "order_id": "integer", "product_id": "integer", "quantity": "integer", "price": MONEY},
        tenant=BY_COLUMN,
    ),
    model(
        "shop/note",
        "notes",
        {"id": ID, "item_id": {"type": "integer", "nullable": True}, "body": "string"},
        tenant=BY_COLUMN,
    ),
    model("shop/refund", "refunds", {"id": ID, "order_id": "integer", "amount": MONEY}, tenant=BY_COLUMN),
    row_policy(
        "own-orders",
        "shop/order",
        when="'customer' in caller.roles",
        that="record.customer_id == caller.attributes.customer_id",
    ),
    row_policy("own-items", "shop/item", through={"object": "shop/order", "match": {"order_id": "id"}}),
    row_policy("own-notes", "shop/note", through={"object": "shop/item", "match": {"item_id": "id"}}),
]

EDIT, FIND, REFUND, PLACE = "shop.order.edit", "shop.order.find", "shop.order.refund", "shop.order.place"

EDITING = action(
    EDIT,
    "shop/order",
    title="Edit an order",
    allowedFields=["city", "note", "phone", "status", "total", "customer_id"],
    require=[rule("record.status == 'open'", "Only an open order can be changed.", name="still-open")],
    steps=[update(copy="all")],
    returns=["id", "city", "note", "total"],
)
FINDING = reading(
    FIND,
    "shop/order",
    allowedFields=["customer_id", "status", "city", "total", "note"],
    match={"city": "contains", "total": "range"},
    orderBy=["-id"],
    returns=["id", "status", "total", "city"],
)
REFUNDING = action(
    REFUND,
    "shop/order",
    parameters={"amount": MONEY | {"minimum": 0.01}},
    allowedFields=["amount"],
    requiredFields="all",
    let={"earlier": {"all": "shop/refund", "where": {"order_id": "record.id"}}},
    require=[rule("args.amount + earlier.map(r, r.amount).sum() <= record.total", name="within-total")],
    steps=[create(object="shop/refund", copy=["amount"], compute={"order_id": "record.id"}, returns=["amount"])],
)
_LINE = {
    "type": "object",
    "properties": {"product": {"type": "integer"}, "quantity": {"type": "integer", "minimum": 1}},
    "required": ["product", "quantity"],
}
_PRODUCT = "products.filter(p, p.id == item.product)[0]"
PLACING = action(
    PLACE,
    "shop/order",
    title="Place an order",
    parameters={"lines": {"type": "array", "items": _LINE, "minItems": 1}},
    allowedFields=["customer_id", "city", "lines"],
    requiredFields="all",
    let={
        "products": {"all": "shop/product", "where": {"id": "args.lines.map(l, l.product)"}},
        "total": f"args.lines.map(item, {_PRODUCT}.price * item.quantity).sum()",
    },
    require=[rule("args.lines.all(l, products.exists(p, p.id == l.product))", "No such product.", name="known")],
    summary="'Order for ' + string(total) + ' to ' + args.city",
    steps=[
        create(name="placed", copy=["customer_id", "city"], compute={"total": "total"}),
        create(
            object="shop/item",
            forEach="args.lines",
            link={"order_id": "placed"},
            compute={"product_id": "item.product", "quantity": "item.quantity", "price": f"{_PRODUCT}.price"},
            show=["product_id", "quantity", "price"],
            returns=["order_id", "price"],
        ),
        update(forEach="args.lines", target=_PRODUCT, add={"stock": "-item.quantity"}, show=["name", "stock"]),
    ],
    returns=["id", "status", "total"],
)
SHOP = [*OBJECTS, EDITING, FINDING, REFUNDING, PLACING]

TWO_LINES = {
    "customer_id": 7,
    "city": "Bergen",
    "lines": [{"product": 1, "quantity": 2}, {"product": 2, "quantity": 3}],
}


def city_of(office, order=1):
    return office.database.value(f"SELECT city FROM orders WHERE id = {order}")
