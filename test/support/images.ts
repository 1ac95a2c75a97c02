// Pictures of 3x2 pixels, made by cjpeg, djpeg, cwebp, dwebp and webpmux.
const picture = (mimeType: string, data: string) => ({ mimeType, data, bytes: Buffer.from(data, "base64") });

export const IMAGES = {
  png: picture(
    "image/png",
    "iVBORw0KGgoAAAANSUhEUgAAAAMAAAACCAIAAAASFvFNAAAAGElEQVQImWP4z8DA8J+BgeE/IyMTMwQAAC1eAxeksNW2AAAAAElFTkSuQmCC",
  ),
  jpeg: picture(
    "image/jpeg",
    "/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDAAgGBgcGBQgHBwcJCQgKDBQNDAsLDBkSEw8UHRofHh0aHBwgJC4nICIsIxwcKDcpLDAxNDQ0Hyc5PTgyPC4zNDL/wAALCAACAAMBAREA/8QAFAABAAAAAAAAAAAAAAAAAAAAB//EABsQAAICAwEAAAAAAAAAAAAAAAECAxEABBKh/9oACAEBAAA/AAt9rYmbuWeWR6A6ZyTQFDwZ/9k=",
  ),
  gif: picture("image/gif", "R0lGODdhAwACAIAAAAAAAP///ywAAAAAAwACAAACA0SAUAA7"),
  lossy: picture(
    "image/webp",
    "UklGRlAAAABXRUJQVlA4IEQAAADQAQCdASoDAAIAAgA0JagCdAEUpNgfegD+/a16DypPNRav2b2L7sN/8GvZ/+//5N//kj+4fQY+//yb/GUlRWMTRr4AAA==",
  ),
  lossless: picture(
    "image/webp",
    "UklGRkAAAABXRUJQVlA4TDQAAAAvAkAAAC9AkG2z7f7M1yCQtNn2/plPIGmz7f0zf/4D/sijZpttoJBtBDh0r8ApXUT/Y3gB",
  ),
  extended: picture(
    "image/webp",
    "UklGRlwAAABXRUJQVlA4WAoAAAAEAAAAAgAAAQAAVlA4TDQAAAAvAkAAAC9AkG2z7f7M1yCQtNn2/plPIGmz7f0zf/4D/sijZpttoJBtBDh0r8ApXUT/Y3gBWE1QIAEAAAB4AA==",
  ),
};
