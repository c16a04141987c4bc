"""Everyday calls of boto3, on the bucket "acme". With the argument "write", it changes objects."""

import gzip
import io
import sys
from pathlib import Path

import boto3

s3 = boto3.client("s3")
BUCKET = {"Bucket": "acme"}
BIG = Path("big.bin").read_bytes()


def expect_object(key, want, **more):
    assert s3.get_object(**BUCKET, Key=key, **more)["Body"].read() == want, "the bytes differ"


def round_trip(key, body, **more):
    s3.put_object(**BUCKET, Key=key, Body=body, **more)
    expect_object(key, body)


def expect_download(key, want):
    got = io.BytesIO()
    s3.download_fileobj("acme", key, got)
    assert got.getvalue() == want, "the bytes differ"


def expect_missing(key):
    try:
        s3.get_object(**BUCKET, Key=key)
    except s3.exceptions.NoSuchKey:
        return
    raise AssertionError("it is there")


WRITES = {
    "put": lambda: round_trip("py/a b+é.txt", b"hello", Metadata={"owner": "ada"}),
    "put nothing": lambda: round_trip("py/empty", b""),
    "put JSON": lambda: round_trip("py/a.json", b'{"_method": "x"}', ContentType="application/json"),
    "put gzip": lambda: round_trip("py/a.gz", gzip.compress(b"hello"), ContentType="application/gzip"),
    "put encoded": lambda: round_trip("py/a.css", gzip.compress(b"a{}"), ContentEncoding="gzip"),
    "put with SHA-256": lambda: round_trip("py/summed", b"hello", ChecksumAlgorithm="SHA256"),
    "put if new": lambda: round_trip("py/new", b"hello", IfNoneMatch="*", StorageClass="STANDARD_IA"),
    "put large": lambda: round_trip("py/large", BIG),
    "upload in parts": lambda: s3.upload_file("big.bin", "acme", "py/parts"),
    "copy": lambda: s3.copy({**BUCKET, "Key": "py/a b+é.txt"}, "acme", "py/copy"),
    "delete": lambda: s3.delete_object(**BUCKET, Key="py/summed"),
    "delete several": lambda: s3.delete_objects(**BUCKET, Delete={"Objects": [{"Key": "py/large"}]}),
}
READS = {
    "head bucket": lambda: s3.head_bucket(**BUCKET),
    "location": lambda: s3.get_bucket_location(**BUCKET),
    "list": lambda: list(s3.get_paginator("list_objects_v2").paginate(**BUCKET, PaginationConfig={"PageSize": 5})),
    "list as a resource": lambda: list(boto3.resource("s3").Bucket("acme").objects.filter(Prefix="py/")),
    "list versions": lambda: s3.list_object_versions(**BUCKET, Prefix="py/"),
    "head": lambda: s3.head_object(**BUCKET, Key="py/a b+é.txt")["Metadata"]["owner"],
    "get": lambda: expect_object("py/copy", b"hello"),
    "get a range": lambda: expect_object("py/parts", BIG[100:200], Range="bytes=100-199"),
    "get what was deleted": lambda: expect_missing("py/large"),
    "download in parts": lambda: expect_download("py/parts", BIG),
}

for name, call in (WRITES if sys.argv[1:] == ["write"] else READS).items():
    try:
        call()
        print("ok", name)
    except Exception as error:
        print("FAILED", name, repr(error))
