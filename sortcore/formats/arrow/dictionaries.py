"""Dictionary columns travel as their values, because batches need not share a dictionary."""

import pyarrow as pa

from sortcore.errors import SortError


def plain_schema(schema: pa.Schema) -> pa.Schema:
    fields = [
        field.with_type(field.type.value_type) if pa.types.is_dictionary(field.type) else field
        for field in schema
    ]
    return pa.schema(fields, schema.metadata)


def decoded(batch: pa.RecordBatch) -> pa.RecordBatch:
    for place, data_type in enumerate(batch.schema.types):
        if isinstance(data_type, pa.DictionaryType):
            column, field = batch.column(place), batch.schema.field(place)
            values = _without_views(column.dictionary).take(column.indices)
            values = values.cast(data_type.value_type)
            batch = batch.set_column(place, field.with_type(values.type), values)
    return batch


def dictionaries_of(batch: pa.RecordBatch) -> dict[int, pa.Array]:
    return {
        place: batch.column(place).dictionary
        for place, field in enumerate(batch.schema)
        if pa.types.is_dictionary(field.type)
    }


def encoded(batch: pa.RecordBatch, schema: pa.Schema, known: dict[int, pa.Array]) -> pa.RecordBatch:
    """Undo `decoded`. The `known` entries keep their places, and new ones are added to them."""
    columns = batch.columns
    for place, field in enumerate(schema):
        if not pa.types.is_dictionary(field.type) or columns[place].type == field.type:
            continue
        from pyarrow import compute

        values = _without_views(columns[place])
        entries = _without_views(known.get(place, values[:0]))
        indices = compute.index_in(values, entries, skip_nulls=True)
        if indices.null_count > values.null_count:
            new = values.filter(indices.is_null()).drop_null().unique()
            entries = known[place] = pa.concat_arrays([entries, new])
            indices = compute.index_in(values, entries, skip_nulls=True)
        try:
            indices = indices.cast(field.type.index_type)
        except pa.ArrowInvalid as error:
            raise SortError(
                f"Column {field.name!r} has more distinct values than its {field.type.index_type} "
                "indices can number. Give it a wider index type."
            ) from error
        columns[place] = pa.DictionaryArray.from_arrays(
            indices, entries.cast(field.type.value_type), ordered=field.type.ordered
        )
    return pa.RecordBatch.from_arrays(columns, schema=schema)


def _without_views(array: pa.Array) -> pa.Array:
    """Polars stores categories as string views, which pyarrow can neither take nor look up."""
    return array.cast(pa.large_string()) if array.type == pa.string_view() else array
