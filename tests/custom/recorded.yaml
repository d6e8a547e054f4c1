# Each case has the schema of `spec`, perhaps a later one (`then`), the old and the new `spec`, and
# the ways of applying under which kube-apiserver 1.34 rejects the update.
shared:
  - &all [client, server, replace]
  - &text {type: string}
  - &same [{rule: self == oldSelf}]
  - &frozen {type: string, x-kubernetes-validations: *same}
  - &keyed {type: array, maxItems: 9, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id]}
  - &item {type: object, required: [id], properties: {id: *text, a: *text}}
  - &strict-item {type: object, required: [id], properties: {id: *text, a: {type: string, minLength: 2}}}
  - &presence [{rule: has(self.a) == has(oldSelf.a)}]

cases:
  a-leaf-rule-misses-removal:
    schema: {properties: {a: *frozen, b: *text}}
    old: {a: x, b: x}
    new: {b: x}
    rejected: []
  removal-brings-back-the-default:
    schema: {properties: {a: {<<: *frozen, default: d}, b: *text}}
    old: {a: x, b: x}
    new: {b: x}
    rejected: *all
  only-server-side-apply-keeps-a-null:
    schema: {properties: {a: *text, b: *text}}
    old: {b: x}
    new: {a: null, b: x}
    rejected: [server]
  an-emptied-map-becomes-null:
    schema: {properties: {a: {type: object, properties: {b: *text}}}}
    old: {a: {b: x}}
    new: {a: {}}
    rejected: [server]
  an-emptied-set-is-removed:
    schema:
      properties: {a: {type: array, items: *text, x-kubernetes-list-type: set}, b: *text}
      required: [a]
    old: {a: [x], b: x}
    new: {a: [], b: x}
    rejected: [server]
  a-map-left-with-an-empty-set-is-removed:
    schema:
      required: [a]
      properties:
        a: {type: object, properties: {b: *text, c: {type: array, items: *text, x-kubernetes-list-type: set}}}
        d: *text
    old: {a: {b: x, c: []}, d: x}
    new: {a: {}, d: x}
    rejected: [server]
  kubectl-drops-nulls-on-create:
    schema: {properties: {a: {type: string, nullable: true}, b: *text}, maxProperties: 2}
    then: {properties: {a: {type: string, nullable: true}, b: *text}, required: [a]}
    old: {a: null, b: x}
    new: {a: null, b: z}
    rejected: [client]
  an-unknown-field:
    schema: {properties: {a: *text}}
    old: {a: x}
    new: {a: x, b: x}
    rejected: *all
  an-unknown-field-below-a-preserving-node:
    schema: {x-kubernetes-preserve-unknown-fields: true, properties: {a: *item}}
    old: {a: {id: x}}
    new: {a: {id: x, b: x}}
    rejected: [client, replace]
  an-unchanged-fault-is-ratcheted:
    schema: {properties: {a: *text, b: *text}}
    then: {properties: {a: {type: string, minLength: 2, x-kubernetes-validations: [{rule: self != 'x'}]}, b: *text}}
    old: {a: x, b: x}
    new: {a: x, b: z}
    rejected: []
  keyed-items-ratchet-one-by-one:
    schema: {properties: {a: {<<: *keyed, items: *item}}}
    then: {properties: {a: {<<: *keyed, items: *strict-item}}}
    old: {a: [{id: x, a: x}]}
    new: {a: [{id: z}, {id: x, a: x}]}
    rejected: []
  atomic-items-do-not:
    schema: {properties: {a: {type: array, items: *item}}}
    then: {properties: {a: {type: array, items: *strict-item}}}
    old: {a: [{id: x, a: x}]}
    new: {a: [{id: x, a: x}, {id: z}]}
    rejected: *all
  an-erring-rule-spares-only-an-empty-patch:
    schema: {properties: {a: *text, b: *text}, x-kubernetes-validations: [{rule: self.a == oldSelf.a}]}
    old: {b: x}
    new: {b: x}
    rejected: [server, replace]
  a-later-default-reaches-the-old-object:
    schema: {properties: {a: *text, b: *text}}
    then: {properties: {a: {<<: *frozen, default: d}, b: *text}}
    old: {b: x}
    new: {a: x, b: x}
    rejected: *all
  a-stored-default-outlives-its-schema:
    schema: {properties: {a: {<<: *frozen, default: d}, b: *text}}
    then: {properties: {a: {<<: *frozen, default: e}, b: *text}}
    old: {b: x}
    new: {b: z}
    rejected: [replace]
  a-stored-value-of-the-former-type:
    schema: {properties: {a: *text}}
    then: {properties: {a: {type: integer}}}
    old: {a: x}
    new: {a: 1}
    rejected: [server]
  a-whole-number-meets-a-truncated-limit:
    schema: {properties: {a: {type: number, minimum: 0.5}}}
    old: {a: 1}
    new: {a: 0}
    rejected: []
  int32-is-not-a-limit:
    schema: {properties: {a: {type: integer, format: int32}}}
    old: {a: 1}
    new: {a: 3000000000}
    rejected: []
  a-fraction-is-no-integer:
    schema: {properties: {a: {type: integer}}}
    old: {a: 1}
    new: {a: 1.5}
    rejected: *all
  a-duplicate-key:
    schema: {properties: {a: {<<: *keyed, items: *item}}}
    old: {a: [{id: x}]}
    new: {a: [{id: x}, {id: x, a: x}]}
    rejected: *all
  a-duration-respelt:
    schema: {properties: {a: {<<: *frozen, format: duration}}}
    old: {a: 1d}
    new: {a: 24h}
    rejected: []
  a-presence-rule-on-the-parent:
    schema: {properties: {a: *text, b: *text}, x-kubernetes-validations: *presence}
    old: {a: x, b: x}
    new: {b: x}
    rejected: *all
  an-embedded-resource-needs-its-kind:
    schema:
      properties:
        a: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
    old: {a: {apiVersion: v1, kind: Thing}}
    new: {a: {apiVersion: v1}}
    rejected: *all
  embedded-metadata-preserves-nothing:
    schema:
      properties:
        a: {type: object, x-kubernetes-embedded-resource: true, x-kubernetes-preserve-unknown-fields: true}
    old: {a: {apiVersion: v1, kind: Thing}}
    new: {a: {apiVersion: v1, kind: Thing, metadata: {nme: a}}}
    rejected: *all

# For each format, strings that the server takes, then strings that it refuses.
formats:
  bsonobjectid: [[507f1f77bcf86cd799439011], [507f1f77bcf86cd79943901, 507f1f77bcf86cd79943901g]]
  byte: [[YQ==, YWJj], ["", YQ, "Y Q=="]]
  cidr: [[10.0.0.1/8, 010.0.0.0/08, "::/0", "::ffff:1.2.3.4/120"], [10.0.0.0, 10.0.0.0/33, "::/129", 10.0.0.0/-1]]
  creditcard: [["4111 1111 1111 1111", "378282246310005"], ["4111111111111112", "1111111111111117"]]
  date: [["2024-02-29"], ["2023-02-29", "2024-1-1", ""]]
  date-time: [["2024-01-01T00:00:00Z", "2024-01-01t23:59:59.5+01:00"], ["2024-01-01", "2024-01-01T24:00:00Z", "2024-01-01T00:00:00"]]
  duration: [[1h30m, 1d, 2 weeks, "0"], [soon, "5", ""]]
  email:
    - [a@example.com, a@b, "A. Name <a@example.com>", '"a b"@example.com', a@example.com (note), é@example.com, <a@b>, "a@[10.0.0.1]"]
    - [a, a@, "@b", a..b@example.com, a b@example.com, "a@b, c@d", a@b., ""]
  hexcolor: [["#fff", A0B1C2], ["#ffff", "#ggg"]]
  hostname: [[a, a-b, example.com, bücher.example, a+b, 1a.example.com], [a-b-c, ab-c, a.b, example.com., -a.com, 10.0.0.1, a_b.com, ""]]
  ipv4: [[10.0.0.1, 010.0.0.1, "::ffff:10.0.0.1"], [10.0.0, 256.0.0.1, "::1", " 10.0.0.1"]]
  ipv6: [["::1", "::ffff:10.0.0.1", "2001:DB8::"], [10.0.0.1, "fe80::1%eth0", "1:2:3", "00001::"]]
  isbn: [["0321751043", 978-0321751041], ["0321751044"]]
  isbn10: [[0-8044-2957-X], [978-0321751041]]
  isbn13: [[978 0321751041], ["9780321751042", "0321751043"]]
  k8s-long-name: [[a.b-c, A..b], []] # named in 1.34, but not yet checked by it
  mac: [["00:11:22:aa:BB:cc", 00-11-22-33-44-55-66-77, 0011.2233.4455], ["00:11:22:33:44", "00:11-22:33:44:55", "001122334455"]]
  password: [["", a], []]
  rgbcolor: [["rgb(0, 128,255)"], ["rgb(256,0,0)", "rgb(01,0,0)"]]
  ssn: [[111-22-3333, 111 22 3333], ["111223333"]]
  uri: [["https://example.com/a?b", /a, "mailto:a@b", "*"], [a, "", "http://a b/", "http://a/%zz"]]
  uuid: [[123e4567-e89b-12d3-a456-426614174000, 123E4567E89B12D3A456426614174000], [123e4567]]
  uuid3: [[123e4567-e89b-32d3-0456-426614174000], [123e4567-e89b-12d3-a456-426614174000]]
  uuid4: [[123e4567-e89b-42d3-a456-426614174000], [123e4567-e89b-42d3-0456-426614174000]]
  uuid5: [[123e4567-e89b-52d3-a456-426614174000], [123e4567-e89b-42d3-a456-426614174000]]
  unheard-of: [[anything], []]
