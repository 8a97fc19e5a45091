// The grammar of key-template.ts, for the compiler. These types report only what is surely a mistake.

/** Has the compiler print the text, which it would otherwise shorten to `string`. */
export interface KeyMistake<Text> {
  value: Text;
}

/** A sentence for each placeholder of `Key` that cannot be filled from the method's arguments, or `never`. */
export type TemplateMistake<Key, Method> = Key extends readonly unknown[]
  ? TextMistake<Key[number], Method>
  : TextMistake<Key, Method>;

type TextMistake<Key, Method> = Key extends `${string}#{${infer Inner}}${infer Rest}`
  ? PlaceholderMistake<Inner, Method> | TextMistake<Rest, Method>
  : never;

type PlaceholderMistake<Inner extends string, Method> =
  Record<never, never> extends Record<Inner, true>
    ? never // Part of it is no literal.
    : Split<Trim<Inner>> extends [infer Root extends string, ...infer Path]
      ? `#{${Inner}}: ${RootMistake<Root, Path, ArgumentsOf<Method>>}`
      : never;

type RootMistake<Root extends string, Path, Args extends readonly unknown[]> = Root extends RequestPart
  ? never
  : Root extends keyof Args & `${number}`
    ? PathMistake<Args[Root], Path, `argument ${Root}`>
    : Root extends `${number}`
      ? number extends Args['length']
        ? PathMistake<Args[number], Path, `argument ${Root}`>
        : `the method has no argument ${Root}, counting from 0`
      : "a placeholder begins with an argument's position, or params, query, body, headers or user";

type RequestPart = 'params' | 'query' | 'body' | 'headers' | 'user';

/** An overloaded method shows the compiler only its last signature, so its arguments count as unknown. */
type ArgumentsOf<Method> = Method extends {
  (...args: infer Earlier): unknown;
  (...args: infer Last): unknown;
}
  ? [Earlier, Last] extends [Last, Earlier]
    ? Last
    : unknown[]
  : unknown[];

type PathMistake<Value, Path, Where extends string> = Path extends [infer Name extends string, ...infer Rest]
  ? [Value] extends [null | undefined]
    ? never
    : unknown extends Value
      ? never
      : [Found<Value, Name>] extends [never]
        ? `${Where} has no property '${Name}'`
        : PathMistake<Found<Value, Name>[0], Rest, `'${Name}'`>
  : never;

/** `[the property's type]` for each member of a union that may have the property. */
type Found<Value, Name extends string> = Value extends null | undefined
  ? never
  : Name extends keyof Value
    ? [Value[Name]]
    : Name extends `${infer Index extends number & keyof Value}`
      ? [Value[Index]]
      : MayHide<Value, Name> extends true
        ? [unknown]
        : never;

/** `keyof` leaves out what every object or function has, private and protected members, and all of an `object`. */
type MayHide<Value, Name extends string> = Name extends keyof typeof Object.prototype
  ? true
  : [keyof Value] extends [never]
    ? true
    : Value extends CallableFunction | NewableFunction
      ? true
      : keyof Value extends keyof typeof Object.prototype
        ? true
        : Value extends object
          ? Value extends object & { [Key in Name]?: unknown }
            ? false
            : true
          : false;

type Split<Text extends string> = Text extends `${infer Head}.${infer Tail}`
  ? [Head, ...Split<Tail>]
  : [Text];

type Trim<Text extends string> = Text extends `${Space}${infer Rest}`
  ? Trim<Rest>
  : Text extends `${infer Rest}${Space}`
    ? Trim<Rest>
    : Text;

type Space = ' ' | '\t' | '\n' | '\r';
